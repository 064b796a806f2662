"""Loads the documents that a search found, as far as a visitor may read them now."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...documents.preparing import whole_text
from ...models import IndexedDocument, Passage
from .access import Access, document_id
from .catching_up import is_too_old, read_pages_again


@dataclass(frozen=True, slots=True)
class Hit:
    """A document, with those of its passages that match."""

    source: str
    id: Any
    title: str
    url: str
    text: str
    score: float = field(default=0, repr=False, compare=False)
    similarity: float | None = field(default=None, repr=False, compare=False)  # to the question, by meaning
    row_ids: Sequence[int] = field(
        default=(), repr=False, compare=False
    )  # the document's, then its passages'
    parts: Sequence[tuple[str, str]] = field(
        default=(), repr=False, compare=False
    )  # as in `providers.Passage`


def load_hits(access: Access, found: Sequence[Sequence[int]]) -> dict[int, Hit]:
    """Takes each hit's `row_ids`, and returns by the document's row those that may be shown."""
    documents = _documents(access, [ids[0] for ids in found])
    passages = Passage.objects.filter(pk__in=[each for ids in found for each in ids[1:]])
    texts: dict[int, dict[str, list[str]]] = {}
    parts: dict[int, tuple[str, str]] = {}
    for pk, row_id, heading, text in passages.order_by("position").values_list(
        "pk", "document", "heading", "text"
    ):
        texts.setdefault(row_id, {}).setdefault(heading, []).append(text)
        parts[pk] = heading, text
    best_first = {row_id: [parts[pk] for pk in ids if pk in parts] for row_id, *ids in found}
    return {
        row.pk: Hit(
            access.sources[row.source_id].name,
            document_id(row.key, row.key_is_number),
            row.title,
            row.url,
            "\n\n".join(whole_text(heading, "\n\n".join(each)) for heading, each in texts[row.pk].items()),
            parts=best_first[row.pk],
        )
        for row in documents
        if row.pk in texts
    }


def _documents(access: Access, row_ids: list[int]) -> list[IndexedDocument]:
    def read() -> list[IndexedDocument]:
        # Given the sources too, SQLite walks all their documents.
        rows = IndexedDocument.objects.filter(pk__in=row_ids)
        return [row for row in rows if row.source_id in access.sources]

    def is_stale(row: IndexedDocument) -> bool:
        return bool(access.sources[row.source_id].read_one) and is_too_old(access.states[row.source_id], row)

    rows = read()
    if access.waits_for_pages and (stale := list(filter(is_stale, rows))):
        access.waits_for_pages = read_pages_again([(access.sources[row.source_id], row) for row in stale])
        rows = read()
    named = {
        (row.source_id, document_id(row.key, row.key_is_number)): row for row in rows if not is_stale(row)
    }
    return [named[each] for each in access.allowed(named)]
