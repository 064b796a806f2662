"""Polls the database from each serving process, which makes cron and the channel layer unnecessary."""

import logging
import math
import random
import time
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Length
from django.utils import timezone

from ...errors import NotFound
from ...models import Conversation
from ..base.hub import hub
from ..base.threads import DATABASE_DOWN, arun_db
from ..flows.erasure import delete_expired
from ..limits.reservations import release_abandoned
from ..results.totals import catch_up, delete_old_results
from ..state.transition import tick

logger = logging.getLogger("masheev.engine")

SWEEP_SECONDS = 1
_IDLE_SECONDS = 60
_RELEASE_SECONDS = 3
_BATCH = 500
_DELETE_SECONDS = 600
# After an outage every lease has run out. Their holders get this long to show that they are alive.
_GRACE_SECONDS = 2
_BROKEN_RETRY_SECONDS = 60
# Covers commits that were under way at the last look, and clocks that differ a little.
_OVERLAP = timedelta(seconds=5)
_RESYNC_SECONDS = 60


class Sweeper:
    """Finds deadlines that have passed, leases that have lapsed, and other processes' changes."""

    def __init__(self) -> None:
        self._looked_at = timezone.now()
        self._resync_at = time.monotonic() + _RESYNC_SECONDS
        self._delete_at = time.monotonic() + 10
        self._patient_until = 0.0
        self._broken: dict[UUID, float] = {}
        self._recover_at = 0.0
        self._release_at = math.inf
        self._activity = hub.activity

    async def recover_if_due(self) -> None:
        """With nobody listening and nothing heard of, asks only when a known deadline or a minute is up."""
        heard, self._activity = self._activity != hub.activity, hub.activity
        if heard:  # any transition may have ended a dead process's lease, and so left its reservation
            self._release_at = min(self._release_at, time.monotonic() + _RELEASE_SECONDS)
        if heard or hub.has_listeners or time.monotonic() >= self._recover_at:
            self._recover_at = 0  # which stands if the database is down
            await arun_db(self.recover)

    async def notify_if_followed(self) -> None:
        if hub.has_listeners:
            await arun_db(self.notify_listeners)
        else:
            self._looked_at = timezone.now()

    def recover(self) -> None:
        """Passes deadlines, and takes up work that has no live holder."""
        now = time.monotonic()
        self._broken = {key: until for key, until in self._broken.items() if until > now}
        clock = timezone.now()
        soon = Conversation.objects.filter(due_at__lte=clock + timedelta(seconds=_IDLE_SECONDS))
        if self._broken:
            soon = soon.exclude(pk__in=self._broken)
        try:
            deadlines = dict(soon.order_by("due_at").values_list("pk", "due_at")[:_BATCH])
        except DATABASE_DOWN:
            self._patient_until = time.monotonic() + SWEEP_SECONDS + _GRACE_SECONDS
            raise
        seconds = {key: (at - clock).total_seconds() for key, at in deadlines.items() if at}
        self._recover_at = now + min(seconds.values(), default=_IDLE_SECONDS)
        if now >= self._patient_until:
            conversation_ids = [key for key, left in seconds.items() if left <= 0]
            random.shuffle(conversation_ids)  # so that processes share them, and do not queue for each
            for conversation_id in conversation_ids:
                if Conversation.objects.filter(pk=conversation_id, due_at__lte=clock).exists():
                    self._tick(conversation_id)
            if conversation_ids or now >= self._release_at:
                release_abandoned()
                self._release_at = math.inf
        self._recover_at = min(self._recover_at, self._release_at)

    def _tick(self, conversation_id: UUID) -> None:
        try:
            tick(conversation_id)
        except NotFound:
            pass
        except DATABASE_DOWN:
            raise
        except Exception:  # one broken conversation must not hold up the rest
            self._broken[conversation_id] = time.monotonic() + _BROKEN_RETRY_SECONDS
            logger.exception(
                "Could not recover a conversation.", extra={"conversation": str(conversation_id)}
            )

    def notify_listeners(self) -> None:
        """Wakes listeners for what other processes did, with one query however many sockets are open."""
        now = timezone.now()
        _notify_if_behind(Conversation.objects.filter(updated_at__gte=self._looked_at - _OVERLAP))
        self._looked_at = now
        if time.monotonic() >= self._resync_at:
            _resync_listeners()
            self._resync_at = time.monotonic() + _RESYNC_SECONDS

    def delete_expired_rows(self) -> None:
        """Deletes what has expired and counts results, a batch at a time."""
        if time.monotonic() >= self._delete_at and not any([delete_expired(), catch_up()]):
            delete_old_results()
            self._delete_at = time.monotonic() + _DELETE_SECONDS


def _resync_listeners() -> None:
    """Finds what no timestamp shows: a deletion, a slow commit, or a change by a host with a wrong clock."""
    followed = hub.followed
    for start in range(0, len(followed), _BATCH):
        batch = followed[start : start + _BATCH]
        for deleted in set(batch) - _notify_if_behind(Conversation.objects.filter(pk__in=batch)):
            hub.notify(deleted)


def _notify_if_behind(conversations: QuerySet[Conversation]) -> set[UUID]:
    """Wakes the listeners that lag behind these conversations, and returns the ids that exist."""
    rows = conversations.values_list("pk", "seq", Length("draft"))
    for conversation_id, seq, written in rows:
        for listener in hub.listeners(conversation_id):
            known = len(listener.draft.text) if listener.draft else 0
            more_text = listener.wants_text and written > known and conversation_id not in hub.drafts
            if seq > listener.seq or more_text:
                listener.mark_stale()
    return {row[0] for row in rows}
