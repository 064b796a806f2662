"""Reads a source, and brings the index's text of it up to date."""

import logging
import pickle
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

from django.conf import settings
from django.db.models import Count, Max
from django.utils import timezone, translation

from ... import compat
from ...documents.document import Closed, Document, Skipped, Unreadable
from ...documents.preparing import Checked, key_of
from ...documents.sources import Source
from ...documents.watching import changed
from ...models import IndexedDocument, IndexedSource, SourceChange
from ...text import storable
from ...tools import Visit, localised
from ..base.db import awaits_commit, write_transaction
from ..limits.row_lock import RowLock
from .locks import Interrupted, confirm, holding
from .pace import Pace
from .storing import Prepared, store

logger = logging.getLogger("masheev.knowledge")

T = TypeVar("T")
Report = Callable[[str, str], None]  # takes what it is about, and the news

READ_EVERY = timedelta(minutes=5)
_RETRY_AFTER = timedelta(minutes=1)
# A slow source is read less often, so that reading takes only a small part of the time. Pages can wait
# longer, since a search reads again each one that it finds.
_PAUSE_FOR_EACH_SECOND, _PAUSE_FOR_PAGES = 5, 50
_PASSAGES_AT_ONCE = 100
_REPORT_SECONDS = 1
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
    started = timezone.now()
    with _as_the_site():
        document = source.read_one(row.key)
    same, prepared = isinstance(document, Skipped), []
    if isinstance(document, Document):
        with suppress(Unreadable):
            checked = Checked.of(document)
            if not (same := checked.digest == row.digest):
                prepared = [(checked, checked.passages())]
    with write_transaction():
        if same:
            IndexedDocument.objects.filter(pk=row.pk).update(checked_at=started)
        else:
            store(row.source_id, prepared, started, gone={row.key} - {each.key for each, _ in prepared})
    changed.set()  # new text needs its vectors


def drop_documents(source_id: int, keys: list[str], lock: RowLock, pace: Pace) -> None:
    for at in range(0, len(keys), _PASSAGES_AT_ONCE):
        rows = IndexedDocument.objects.filter(source=source_id, key__in=keys[at : at + _PASSAGES_AT_ONCE])
        sizes: list[tuple[str, int]] = list(rows.values_list("key").annotate(Count("passages")))
        for batch in _batches(sizes):
            with write_transaction():
                confirm(lock)
                store(source_id, [], timezone.now(), gone=batch)
            pace.step()


def _batches(documents: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Takes each with its number of passages, and gathers them for short transactions."""
    batch: list[T] = []
    size = 0
    for document, passages in documents:
        batch.append(document)
        if (size := size + (passages or 1)) >= _PASSAGES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def _as_the_site() -> Iterator[None]:
    """A source must give the same text whoever's request led to its reading."""
    language = settings.LANGUAGE_CODE
    with suppress(LookupError):  # "en-us" may be served as "en", and a URL with the former would not be found
        language = translation.get_supported_language_variant(language)
    site = Visit(
        language=language, time_zone=settings.TIME_ZONE, script_name=settings.FORCE_SCRIPT_NAME or "/"
    )
    with localised(site), compat.whole_sqlite_reads():
        yield


class _Reading:
    """Reads the whole source before it writes anything, so that a failure leaves the index as it was."""

    def __init__(self, source: Source, lock: RowLock, pace: Pace, report: Report) -> None:
        self._source, self._lock, self._pace, self._report = source, lock, pace, report
        with write_transaction():
            self._state = IndexedSource.objects.get_or_create(key=source.key)[0]
        self._seen: set[str] = set()
        self._skipped: list[dict[str, str]] = []
        self._closed = ""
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
                self._store(spool, count, started)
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
                error=self._closed,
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
        for document in self._documents(digests):
            if (checked := self._check(document)) and checked.digest != digests.get(checked.key):
                pickle.dump(checked, spool)
                count += 1
            self._step(f"{len(self._seen):,} documents read")
        seconds = time.monotonic() - self._pace.rested_seconds - started
        return seconds, count, list(digests.keys() - self._seen)

    def _documents(self, known: Collection[str]) -> Iterator[Document | Skipped]:
        try:
            yield from self._source.read(self._pace.step)
        except Closed as closed:  # unlike after a failure, what the index has must go
            self._closed = describe(closed)
            return
        # A page that failed may have held the only link to others, which have not gone for that.
        if self._skipped and (read_one := self._source.read_one):
            yield from filter(None, (read_one(key) for key in known if key not in self._seen))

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

    def _store(self, spool: IO[bytes], count: int, started: datetime) -> None:
        for batch in _batches((each, len(each[1])) for each in self._prepared(spool, count)):
            with write_transaction():
                confirm(self._lock)
                store(self._state.pk, batch, started)

    def _prepared(self, spool: IO[bytes], count: int) -> Iterator[Prepared]:
        spool.seek(0)
        for number in range(1, count + 1):
            checked: Checked = pickle.load(spool)
            try:
                yield checked, checked.passages()
            except Unreadable as problem:
                self._skip(checked.key, str(problem))
                drop_documents(self._state.pk, [checked.key], self._lock, self._pace)
            self._step(f"{number:,} of {count:,} new or changed documents stored")

    def _id_model(self) -> str:
        """Names the first watched model, if each document's id is the key of one of its rows."""
        model = next(iter(self._source.watch), None)
        if model is None or self._source.watch[model]:
            return ""
        changes = SourceChange.objects.filter(source_key=self._source.key, model=model._meta.label)
        rest = iter(self._seen)
        try:
            while keys := set(islice(rest, 900)):
                keys -= set(map(key_of, model._base_manager.filter(pk__in=keys).values_list("pk", flat=True)))
                # A row may have been deleted since it was read.
                if keys - set(changes.filter(object_id__in=keys).values_list("object_id", flat=True)):
                    return ""
        except Exception:  # the ids are of another type, or the model has no table here
            return ""
        return model._meta.label

    def _skip(self, key: str, problem: str) -> None:
        if len(self._skipped) < _MOST_SKIPPED:
            self._skipped.append({"id": key[:200], "problem": storable(problem)})

    def _step(self, words: str) -> None:
        self._pace.step()
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            self._reported_at = time.monotonic()
            if not awaits_commit():  # or our locks would be held until the source's own transaction ends
                self._note(progress=len(self._seen))
            self._report(self._source.name, words)

    def _note(self, **fields: Any) -> None:
        with write_transaction():
            confirm(self._lock)
            IndexedSource.objects.filter(pk=self._state.pk).update(**fields)


def describe(error: Exception) -> str:
    """Words a failure for operators. Another exception's own text may hold what they must not read."""
    if isinstance(error, Unreadable):
        return storable(str(error))
    return f"It raised {type(error).__name__}. The site's log has the details."
