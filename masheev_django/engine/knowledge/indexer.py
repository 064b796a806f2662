"""Decides what to index and when, for `masheev_index` and for serving processes."""

import logging
import math
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Q
from django.utils import timezone

from ...conf import ModelConfig, config
from ...documents.sources import Source
from ...documents.watching import changed
from ...models import IndexedSource, SourceChange
from ...providers import ProviderError
from ..base.db import write_transaction
from ..limits.row_lock import RowLock
from .embedding import embed_some, load_embedder, unembedded
from .locks import Interrupted, holding
from .pace import Pace
from .reading import Report, describe, drop_documents, read_source, silently
from .sources import all_sources

logger = logging.getLogger("masheev.knowledge")

_LOCK = "indexing"
_FIRST_LOOK_SECONDS = 2
_BUSY_SECONDS, _LOOK_SECONDS, _UNUSED_SECONDS = 1, 60, 600
_EMBED_SECONDS = 10  # at a stretch, after which changed sources get their turn
_WAIT_SECONDS = 0.2
# During a deploy, an old process does not know the new code's sources.
_KEEP_UNKNOWN = timedelta(days=1)
_PAUSE_AFTER_CHANGES = 5  # for each second that reading takes, or a busy shop's would never end


def index_everything(report: Report) -> list[Source]:
    """Reads every source and embeds all that is new, at full speed. Waits for any other process."""
    pace, told = Pace(hurry_seconds=math.inf), False
    while True:
        with holding(_LOCK) as lock:
            if lock:
                sources = all_sources()
                for source in sources:
                    while not read_source(source, pace, report):
                        pace.wait(_WAIT_SECONDS)
                _drop_unknown(sources, lock, pace, keep=timedelta(0))
                _embed(sources, lock, pace, report)
                return sources
        if not told:
            report("Waiting", "another process is indexing.")
            told = True
        pace.wait(_WAIT_SECONDS)


def request_reading(source_key: str) -> None:
    """Has a serving process read a source soon."""
    with write_transaction():
        IndexedSource.objects.filter(key=source_key).update(due_at=timezone.now())
    changed.set()


class Indexer:
    """A serving process's part. It looks once a minute, and every ten on a site with no sources."""

    def __init__(self) -> None:
        self._look_at = time.monotonic() + _FIRST_LOOK_SECONDS
        self._embed_at = 0.0

    @property
    def is_due(self) -> bool:
        return changed.is_set() or time.monotonic() >= self._look_at

    def work(self) -> None:
        changed.clear()
        self._look_at = time.monotonic() + _LOOK_SECONDS  # which stands if this fails
        try:
            self._look_at = self._work() + time.monotonic()
        except Interrupted:
            logger.info("Indexing was interrupted. Another process will go on with it.")

    def _work(self) -> float:
        """Returns the seconds until the next look."""
        sources = all_sources()
        states = {state.key: state for state in IndexedSource.objects.all()}
        if not (sources or states):
            return _UNUSED_SECONDS
        waits = _waits(sources, states)
        due = [source for source in sources if waits[source.key] <= 0]
        unknown = states.keys() - waits.keys()
        to_embed = self._has_text_to_embed([states[key] for key in states.keys() - unknown])
        if not (due or to_embed or unknown):
            return min([_LOOK_SECONDS, *waits.values()])
        pace = Pace(hurry_seconds=0)
        with holding(_LOCK) as lock:
            if lock:
                for source in due:
                    read_source(source, pace)
                _drop_unknown(sources, lock, pace, keep=_KEEP_UNKNOWN)
                if to_embed and not _embed(sources, lock, pace, silently, _EMBED_SECONDS):
                    self._embed_at = time.monotonic() + _LOOK_SECONDS
        return _BUSY_SECONDS if due or to_embed else min([_LOOK_SECONDS, *waits.values()])

    def _has_text_to_embed(self, states: list[IndexedSource]) -> bool:
        settings = config().embeddings
        if not (settings and states) or time.monotonic() < self._embed_at:
            return False
        try:
            load_embedder(settings)  # so that the first visitor does not wait for it
        except Exception as error:
            _note_embedding_failure([state.pk for state in states], error)
            self._embed_at = time.monotonic() + _LOOK_SECONDS
            return False
        return any(state.embedding_error or unembedded(settings, state.pk).exists() for state in states)


def _waits(sources: list[Source], states: dict[str, IndexedSource]) -> dict[str, float]:
    """Returns the seconds until each source should be read."""
    behind = set(SourceChange.objects.values_list("source_key", flat=True).distinct())
    now, waits = timezone.now(), {}
    for source in sources:
        state = states.get(source.key)
        due_at = state.due_at if state else now
        if state and state.read_at and source.key in behind and not state.error:
            pause = timedelta(seconds=(state.read_seconds or 0) * _PAUSE_AFTER_CHANGES)
            due_at = min(due_at, now if source.read_one else state.read_at + pause)
        waits[source.key] = (due_at - now).total_seconds()
    return waits


def _drop_unknown(sources: list[Source], lock: RowLock, pace: Pace, *, keep: timedelta) -> None:
    """Deletes the text of sources that no longer exist. No search was looking at it."""
    lately = Q(key__startswith="code:", due_at__gt=timezone.now() - keep) if keep else Q(pk=None)
    candidates = list(IndexedSource.objects.exclude(key__in=[each.key for each in sources]).exclude(lately))
    for state in candidates:
        if all(source.key != state.key for source in all_sources()):  # or else it was added meanwhile
            drop_documents(state.pk, list(state.documents.values_list("key", flat=True)), lock, pace)
            with write_transaction():
                SourceChange.objects.filter(source_key=state.key).delete()
                state.delete()


def _embed(
    sources: list[Source], lock: RowLock, pace: Pace, report: Report, seconds: float = math.inf
) -> bool:
    """Embeds what is new, for about `seconds`. Returns `False` if that failed."""
    if not (settings := config().embeddings):
        return True
    names = {source.key: source.name for source in sources}
    states = list(IndexedSource.objects.filter(key__in=names).order_by("passage_count"))
    stop_at = time.monotonic() + seconds
    for at, state in enumerate(states):
        try:
            _embed_source(settings, state, lock, pace, partial(report, names[state.key]), stop_at)
        except Interrupted:
            raise
        except Exception as error:
            _note_embedding_failure([each.pk for each in states[at:]], error)
            return False
    return True


def _embed_source(
    settings: ModelConfig,
    state: IndexedSource,
    lock: RowLock,
    pace: Pace,
    report: Callable[[str], None],
    stop_at: float,
) -> None:
    total, done, reported_at = unembedded(settings, state.pk).count(), 0, time.monotonic()
    while (
        done < total and time.monotonic() < stop_at and (count := embed_some(settings, state.pk, lock, pace))
    ):
        done += count
        pace.step()
        if time.monotonic() - reported_at >= 1:
            reported_at = time.monotonic()
            report(f"{done:,} of {total:,} passages embedded")
    if state.embedding_error and (done or not total):
        with write_transaction():
            IndexedSource.objects.filter(pk=state.pk).update(embedding_error="")


def _note_embedding_failure(source_ids: list[int], error: Exception) -> None:
    logger.error("Passages could not be embedded. Their words still find them.", exc_info=error)
    words = str(error) if isinstance(error, ProviderError | ImproperlyConfigured) else describe(error)
    with write_transaction():
        IndexedSource.objects.filter(pk__in=source_ids).update(embedding_error=words)
