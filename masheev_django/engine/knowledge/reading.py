"""Reads a source, and brings the index's text of it up to date."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Max, Model
from django.utils import timezone, translation

from ... import compat
from ...documents.document import Document, Skipped, Unreadable
from ...documents.preparing import Checked, key_of
from ...documents.sources import Source
from ...documents.watching import changed
from ...models import IndexedDocument, IndexedSource, SourceChange
from ...text import storable
from ..base.db import write_transaction
from ..limits.row_lock import RowLock
from .locks import Interrupted, confirm, holding
from .pace import Pace
from .storing import Prepared, store

logger = logging.getLogger("masheev.knowledge")

Report = Callable[[str, str], None]  # takes what it is about, and the news

READ_EVERY = timedelta(minutes=5)
_RETRY_AFTER = timedelta(minutes=1)
# A slow source is read less often, so that reading takes only a small part of the time. Pages can wait
# longer, since a search reads again each one that it finds.
_PAUSE_FOR_EACH_SECOND, _PAUSE_FOR_PAGES = 5, 50
_PASSAGES_AT_ONCE = 100
_DOCUMENTS_AT_ONCE = 100
_SPOOL_BYTES = 4 * 1024 * 1024
_MOST_SKIPPED = 50


def silently(subject: str, news: str) -> None:
    pass


def read_source(source: Source, pace: Pace, report: Report = silently) -> bool:
    """Returns `False` if it is being read elsewhere. A failure is logged, and stored as its `error`."""
    with holding(source.key) as lock:
        if lock:
            _Reading(source, lock, pace, report).run()
    return lock is not None


def read_again(source: Source, row: IndexedDocument) -> None:
    """Brings one document of a source that has `read_one` up to date."""
    assert source.read_one
    with _as_the_site():
        document = source.read_one(row.key)
    try:
        checked = Checked.of(document) if isinstance(document, Document) else None
    except Unreadable:
        checked = None
    same = isinstance(document, Skipped) or (checked is not None and checked.digest == row.digest)
    prepared = [(checked, checked.passages())] if checked and not same else []
    with write_transaction():
        if same:
            IndexedDocument.objects.filter(pk=row.pk).update(checked_at=timezone.now())
        else:
            store(row.source_id, prepared, gone={row.key} - {each.key for each, _ in prepared})
    changed.set()  # new text needs its vectors


def drop_documents(source_id: int, keys: list[str], lock: RowLock, pace: Pace) -> None:
    for at in range(0, len(keys), _DOCUMENTS_AT_ONCE):
        with write_transaction():
            confirm(lock)
            store(source_id, [], gone=keys[at : at + _DOCUMENTS_AT_ONCE])
        pace.step()


@contextmanager
def _as_the_site() -> Iterator[None]:
    """A source must give the same text whoever's request led to its reading."""
    with translation.override(settings.LANGUAGE_CODE), timezone.override(None), compat.whole_sqlite_reads():
        yield


class _Reading:
    """Reads the whole source before it writes anything, so that a failure leaves the index as it was."""

    def __init__(self, source: Source, lock: RowLock, pace: Pace, report: Report) -> None:
        self._source, self._lock, self._pace, self._report = source, lock, pace, report
        with write_transaction():
            self._state = IndexedSource.objects.get_or_create(key=source.key)[0]
        self._seen: set[str] = set()
        self._skipped: list[dict[str, str]] = []
        self._reported_at = time.monotonic()

    def run(self) -> None:
        changes = SourceChange.objects.filter(source_key=self._source.key)
        newest = changes.aggregate(newest=Max("pk"))["newest"] or 0
        started = timezone.now()
        self._note(progress=0)
        try:
            with SpooledTemporaryFile(_SPOOL_BYTES) as spool, _as_the_site():
                seconds, count, gone = self._compare(spool)
                drop_documents(self._state.pk, gone, self._lock, self._pace)
                self._store(spool, count)
                id_model = self._id_model()
        except Interrupted:
            raise
        except Exception as error:
            logger.exception("The knowledge source %r could not be read.", self._source.name)
            self._note(progress=None, error=describe(error), due_at=timezone.now() + _RETRY_AFTER)
            return
        if self._skipped and self._skipped != self._state.skipped:
            logger.warning("The knowledge source %r left out %r.", self._source.name, self._skipped)
        pause = seconds * (_PAUSE_FOR_PAGES if self._source.read_one else _PAUSE_FOR_EACH_SECOND)
        with write_transaction():
            self._note(
                progress=None,
                error="",
                skipped=self._skipped,
                read_at=started,
                read_seconds=seconds,
                id_model=id_model,
                due_at=timezone.now() + max(READ_EVERY, timedelta(seconds=pause)),
            )
            changes.filter(pk__lte=newest).delete()

    def _compare(self, spool: IO[bytes]) -> tuple[float, int, list[str]]:
        """Spools what has changed. Returns how long that took, how many they are, and what has gone."""
        started, count = time.monotonic() - self._pace.rested_seconds, 0
        digests = dict(self._state.documents.values_list("key", "digest"))
        for document in self._source.read():
            if (checked := self._check(document)) and checked.digest != digests.get(checked.key):
                pickle.dump(checked, spool)
                count += 1
            self._step(f"{len(self._seen):,} documents read")
        seconds = time.monotonic() - self._pace.rested_seconds - started
        return seconds, count, list(digests.keys() - self._seen)

    def _check(self, document: Document | Skipped) -> Checked | None:
        if not isinstance(document, Document | Skipped):
            raise Unreadable(f"It must yield Document objects, not {type(document).__name__}.")
        key = key_of(document.id)
        if isinstance(document, Skipped):
            self._seen.add(key)
            self._skip(key, document.problem)
        elif key in self._seen:
            self._skip(key, "An earlier document has the same id.")
        else:
            try:
                checked = Checked.of(document)
            except Unreadable as problem:
                self._skip(key, str(problem))
            else:
                self._seen.add(key)
                return checked
        return None

    def _store(self, spool: IO[bytes], count: int) -> None:
        spool.seek(0)
        batch: list[Prepared] = []
        size = 0
        for number in range(1, count + 1):
            checked: Checked = pickle.load(spool)
            try:
                batch.append((checked, checked.passages()))
                size += len(batch[-1][1]) or 1
            except Unreadable as problem:
                self._skip(checked.key, str(problem))
                drop_documents(self._state.pk, [checked.key], self._lock, self._pace)
            if size >= _PASSAGES_AT_ONCE or number == count:
                with write_transaction():
                    confirm(self._lock)
                    store(self._state.pk, batch)
                batch, size = [], 0
            self._step(f"{number:,} of {count:,} new or changed documents stored")

    def _id_model(self) -> str:
        """Names the first watched model, if each document's id is the key of one of its rows."""
        model = next(iter(self._source.watch), None)
        return model._meta.label if model and _are_keys_of(model, self._seen) else ""

    def _skip(self, key: str, problem: str) -> None:
        if len(self._skipped) < _MOST_SKIPPED:
            self._skipped.append({"id": key[:200], "problem": storable(problem)})

    def _step(self, words: str) -> None:
        self._pace.step()
        if time.monotonic() - self._reported_at >= 1:
            self._reported_at = time.monotonic()
            self._note(progress=len(self._seen))
            self._report(self._source.name, words)

    def _note(self, **fields: Any) -> None:
        with write_transaction():
            confirm(self._lock)
            IndexedSource.objects.filter(pk=self._state.pk).update(**fields)


def _are_keys_of(model: type[Model], keys: set[str]) -> bool:
    rest = iter(keys)
    try:
        while batch := set(islice(rest, 900)):
            if (
                set(map(key_of, model._base_manager.filter(pk__in=batch).values_list("pk", flat=True)))
                != batch
            ):
                return False
    except (ValueError, TypeError, ValidationError):
        return False
    return True


def describe(error: Exception) -> str:
    """Words a failure for operators. Another exception's own text may hold what they must not read."""
    if isinstance(error, Unreadable):
        return storable(str(error))
    return f"It raised {type(error).__name__}. The site's log has the details."
