"""Describes how far each source has been indexed, for operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from ...conf import config
from ...documents.sources import Source
from ...models import Inbox, IndexedSource, PageSource, SourceChange
from .embedding import unembedded
from .locks import lock_for
from .sources import pages_key, sources_of


@dataclass(frozen=True, slots=True)
class SourceState:
    key: str
    name: str
    kind: str  # "code", "articles" or "pages"
    row: PageSource | None
    audience: str
    documents: int
    passages: int
    embedded: int | None  # without EMBEDDINGS, None
    progress: int | None  # the documents so far, while it is being read
    read_at: datetime | None
    is_due: bool
    error: str
    embedding_error: str
    skipped: list[dict[str, str]]


def source_states(inbox: Inbox) -> list[SourceState]:
    return states_of(sources_of(inbox))


def states_of(sources: Sequence[Source]) -> list[SourceState]:
    keys, embeddings = [source.key for source in sources], config().embeddings
    states = IndexedSource.objects.in_bulk(keys, field_name="key")
    changes = SourceChange.objects.filter(source_key__in=keys)
    behind = set(changes.values_list("source_key", flat=True).distinct())
    page_ids = [source.key.partition(":")[2] for source in sources if source.kind == "pages"]
    rows = {pages_key(row): row for row in PageSource.objects.filter(pk__in=page_ids)}

    def describe(source: Source) -> SourceState:
        state = states.get(source.key) or IndexedSource()
        waiting = unembedded(embeddings, state.pk).count() if embeddings and state.pk else 0
        is_being_read = state.progress is not None and lock_for(source.key).is_taken()
        return SourceState(
            source.key,
            source.name,
            source.kind,
            rows.get(source.key),
            str(source.audience),
            documents=state.document_count,
            passages=state.passage_count,
            embedded=state.passage_count - waiting if embeddings else None,
            progress=state.progress if is_being_read else None,
            read_at=state.read_at,
            is_due=source.key in behind or state.due_at <= timezone.now(),
            error=state.error,
            embedding_error=state.embedding_error if embeddings else "",
            skipped=state.skipped,
        )

    return [describe(source) for source in sources]
