"""Brings a quick source, or a page, up to date while a search waits."""

import contextvars
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import Max
from django.utils import timezone

from ...documents.sources import Source
from ...documents.watching import changed
from ...models import IndexedDocument, IndexedSource, SourceChange
from ..base.db import awaits_commit, must_run_inline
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
_TRIES = 2  # the first may join a reading that began before the change

_under_way: dict[str, Future[Any]] = {}
_starting = threading.Lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_under_way.clear)


def current_states(sources: Sequence[Source]) -> tuple[dict[str, IndexedSource], set[str]]:
    """Returns the sources' states, and the keys of those that are still behind their changes."""
    keys = [source.key for source in sources]
    changes = SourceChange.objects.filter(source_key__in=keys)
    newest = dict(changes.values_list("source_key").annotate(Max("pk")))
    # Later changes came after this search began. Waiting for them too could go on for ever.
    earlier = changes.filter(pk__lte=max(newest.values(), default=0)).values_list("source_key", flat=True)
    behind, give_up_at, tries = set(newest), time.monotonic() + _PATIENCE_SECONDS, _TRIES
    # On SQLite no other thread can write until the caller commits. A reading on this one would be part of
    # the caller's transaction, and see only its tenant's rows.
    may_wait = not (must_run_inline() and awaits_commit())
    while True:
        states = IndexedSource.objects.in_bulk(keys, field_name="key")
        stale = [each for each in sources if _is_worth_waiting_for(each, states.get(each.key), behind)]
        if not (stale and may_wait) or (left := give_up_at - time.monotonic()) <= 0:
            break
        free = [source for source in stale if not lock_for(source.key).is_taken()]
        if free and tries:
            tries -= 1
            jobs = {each.key: partial(read_source, each, Pace(hurry_seconds=left)) for each in free}
            _run(jobs, "sources", left)
        elif len(free) < len(stale):
            time.sleep(_LOOK_AGAIN_SECONDS)
        else:
            break
        behind = set(earlier.distinct())
    if stale or behind:
        changed.set()  # since the change may have been made in another process
    return states, behind


def is_too_old(state: IndexedSource, document: IndexedDocument) -> bool:
    """Tells whether a page must be read again before it is used."""
    return max(document.checked_at, state.read_at or document.checked_at) < timezone.now() - READ_EVERY


def read_pages_again(pages: Sequence[tuple[Source, IndexedDocument]]) -> bool:
    """Returns `False` if it stopped waiting for one."""
    jobs = {f"{source.key} {row.key}": partial(read_again, source, row) for source, row in pages}
    return _run(jobs, "pages", _PATIENCE_SECONDS)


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


def _run(jobs: Mapping[str, Callable[[], object]], kind: str, seconds: float) -> bool:
    """On other threads, so that neither the caller's transaction nor its tenant has a part in the reading.

    Searches share a job of one name, and one `kind` cannot take every thread. Returns whether all ended.
    """
    if must_run_inline():
        for job in jobs.values():
            job()
        return True
    threads = pool("knowledge sources", _THREADS, "Look for a slow source or page.")
    with _starting:
        for name in [name for name, future in _under_way.items() if future.done()]:
            del _under_way[name]
        for name in jobs.keys() - _under_way.keys():
            _under_way[name] = threads.submit(Share(kind), partial(contextvars.Context().run, jobs[name]))
            _under_way[name].add_done_callback(_log_failure)
        futures = [_under_way[name] for name in jobs]
    return not wait(futures, seconds).not_done


def _log_failure(future: Future[Any]) -> None:
    if error := future.exception():
        logger.error("A source could not be brought up to date for a search.", exc_info=error)
