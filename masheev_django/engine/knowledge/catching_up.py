"""Brings a quick source, or a page, up to date while a search waits."""

import contextvars
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import Max
from django.utils import timezone

from ...documents.sources import Source
from ...models import IndexedDocument, IndexedSource, SourceChange
from ..base.db import must_run_inline
from ..base.site_code.fair_pool import Share
from ..base.site_code.pools import pool
from .locks import lock_for
from .pace import Pace
from .reading import READ_EVERY, read_again, read_source

logger = logging.getLogger("masheev.knowledge")

_QUICK_SECONDS = 1
_PATIENCE_SECONDS = 3
_LOOK_AGAIN_SECONDS = 0.05
_OVERDUE = timedelta(minutes=2)  # no serving process is seeing to it
_THREADS = 8


def current_states(sources: Sequence[Source]) -> tuple[dict[str, IndexedSource], set[str]]:
    """Returns the sources' states, and the keys of those that are still behind their changes."""
    keys = [source.key for source in sources]
    changes = SourceChange.objects.filter(source_key__in=keys)
    newest = dict(changes.values_list("source_key").annotate(Max("pk")))
    # Later changes came after this search began. Waiting for them too could go on for ever.
    earlier = changes.filter(pk__lte=max(newest.values(), default=0)).values_list("source_key", flat=True)
    behind, started = set(newest), time.monotonic()
    while True:
        states = IndexedSource.objects.in_bulk(keys, field_name="key")
        stale = [each for each in sources if _is_worth_waiting_for(each, states.get(each.key), behind)]
        if not stale or (left := started + _PATIENCE_SECONDS - time.monotonic()) <= 0:
            return states, behind
        if free := [source for source in stale if not lock_for(source.key).is_taken()]:
            _run([partial(read_source, source, Pace(rests=False)) for source in free], left)
        else:
            time.sleep(_LOOK_AGAIN_SECONDS)
        behind = set(earlier.distinct())


def is_too_old(state: IndexedSource, document: IndexedDocument) -> bool:
    """Tells whether a page must be read again before it is used."""
    return max(document.checked_at, state.read_at or document.checked_at) < timezone.now() - READ_EVERY


def read_pages_again(pages: Sequence[tuple[Source, IndexedDocument]]) -> None:
    _run([partial(read_again, *page) for page in pages], _PATIENCE_SECONDS)


def _is_worth_waiting_for(source: Source, state: IndexedSource | None, behind: set[str]) -> bool:
    if source.read_one or state is None:
        return not source.read_one
    if state.read_seconds is None:  # its first reading, which may turn out to be short
        is_quick = state.created_at > timezone.now() - timedelta(seconds=_PATIENCE_SECONDS)
    else:
        is_quick = state.read_seconds <= _QUICK_SECONDS
    if state.due_at < timezone.now() - _OVERDUE:
        return is_quick and state.progress is None
    return is_quick and not state.error and (source.key in behind or state.read_at is None)


def _run(jobs: list[Callable[[], object]], seconds: float) -> None:
    """On other threads, so that neither the caller's transaction nor its tenant has a part in the reading."""
    if must_run_inline():
        for job in jobs:
            job()
        return
    threads = pool("knowledge sources", _THREADS, "Look for a slow source or page.")
    futures = [threads.submit(Share("searches"), partial(contextvars.Context().run, job)) for job in jobs]
    for future in futures:
        future.add_done_callback(_log_failure)
    for late in wait(futures, seconds).not_done:
        late.cancel()  # unless it has begun


def _log_failure(future: Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        logger.error("A source could not be brought up to date for a search.", exc_info=error)
