"""Writes documents to the index, and takes them out."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import F

from ...documents.preparing import Checked, PassageText
from ...models import IndexedDocument, IndexedSource, Passage, WordCount
from ..base.db import connection

Prepared = tuple[Checked, list[PassageText]]

# The ORM's upsert cannot add to a value. Without the WHERE, SQLite takes the ON for a join's.
_ADD_COUNTS = """
INSERT INTO {table} (source_id, word, passages)
SELECT %s, key, CAST(value AS integer) FROM {pairs} WHERE true
ON CONFLICT (source_id, word) DO UPDATE SET passages = {table}.passages + excluded.passages
"""
_DROP_UNUSED = (
    "DELETE FROM {table} WHERE source_id = %s AND passages <= 0 AND word IN (SELECT key FROM {pairs})"
)
_PAIRS = {"sqlite": "json_each(%s)", "postgresql": "json_each_text(CAST(%s AS text)::json)"}


def store(
    source_id: int, documents: Sequence[Prepared], read_at: datetime, gone: Collection[str] = ()
) -> None:
    """Call it in a transaction. A passage that has not changed keeps its row, and so its vector."""
    source = IndexedSource.objects.select_for_update().get(pk=source_id)
    keys = [*gone, *(checked.key for checked, _ in documents)]
    rows = {row.key: row for row in source.documents.filter(key__in=keys)}
    old: defaultdict[tuple[int, PassageText], list[Passage]] = defaultdict(list)
    for passage in Passage.objects.filter(document__in=rows.values()).defer("vector"):
        old[passage.document_id, PassageText(passage.heading, passage.text, passage.words)].append(passage)

    new, moved = [], []
    for row, (_, passages) in zip(_save_documents(source, documents, read_at), documents, strict=True):
        same_title = row.key in rows and rows[row.key].title == row.title  # which is embedded too
        for position, text in enumerate(passages):
            if same_title and (alike := old.get((row.pk, text))):
                if (kept := alike.pop(0)).position != position:
                    kept.position = position
                    moved.append(kept)
            else:
                new.append(Passage(document=row, source=source, position=position, **text._asdict()))
    dropped = [passage for alike in old.values() for passage in alike]

    Passage.objects.filter(pk__in=[passage.pk for passage in dropped]).only("pk").delete()
    source.documents.filter(key__in=gone).delete()
    Passage.objects.bulk_update(moved, ["position"], batch_size=200)
    Passage.objects.bulk_create(new)
    _count(source, new, dropped, documents=len(documents) - len(rows))


def _save_documents(
    source: IndexedSource, documents: Sequence[Prepared], read_at: datetime
) -> list[IndexedDocument]:
    changing = ["key_is_number", "title", "url", "digest"]
    rows = [
        IndexedDocument(
            source=source,
            key=checked.key,
            checked_at=read_at,
            **{name: getattr(checked, name) for name in changing},
        )
        for checked, _ in documents
    ]
    return IndexedDocument.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["source", "key"], update_fields=[*changing, "checked_at"]
    )


def _count(source: IndexedSource, new: list[Passage], dropped: list[Passage], *, documents: int) -> None:
    holding: Counter[str] = Counter()
    length = 0
    for passages, count, sign in ((new, holding.update, 1), (dropped, holding.subtract, -1)):
        for passage in passages:
            words = passage.words.split()
            count(set(words))
            length += sign * len(words)
    database = connection()
    names = {"table": WordCount._meta.db_table, "pairs": _PAIRS[database.vendor]}
    arguments = (source.pk, json.dumps({word: n for word, n in holding.items() if n}, ensure_ascii=False))
    with database.cursor() as cursor:
        cursor.execute(_ADD_COUNTS.format(**names), arguments)
        if dropped:
            cursor.execute(_DROP_UNUSED.format(**names), arguments)
    IndexedSource.objects.filter(pk=source.pk).update(
        document_count=F("document_count") + documents,
        passage_count=F("passage_count") + len(new) - len(dropped),
        word_count=F("word_count") + length,
    )
