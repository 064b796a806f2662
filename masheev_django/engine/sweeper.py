"""A serving process's watch over the database, which makes cron and the channel layer unnecessary."""

import logging
import time
from datetime import datetime, timedelta

from django.db.models.functions import Length
from django.utils import timezone

from ..errors import NotFound
from ..models import Conversation
from .erasure import clear_out
from .hub import hub
from .locking import nudge
from .threads import DATABASE_DOWN

logger = logging.getLogger("masheev.engine")

SWEEP_SECONDS = 1
_BATCH = 100
_CLEAR_OUT_SECONDS = 600
# Covers commits that were under way at the last look, and clocks that differ a little.
_OVERLAP = timedelta(seconds=5)


class Sweeper:
    def __init__(self) -> None:
        self._looked_at = timezone.now()
        self._clear_out_at = time.monotonic() + 10

    def sweep(self) -> None:
        now = timezone.now()
        if hub.has_listeners:
            self._ring_listeners(self._looked_at - _OVERLAP)
        self._looked_at = now
        due = Conversation.objects.filter(due_at__lte=now).order_by("due_at")
        for conversation_id in list(due.values_list("pk", flat=True)[:_BATCH]):
            try:
                nudge(conversation_id)
            except NotFound:
                continue
            except DATABASE_DOWN:
                raise
            except Exception:  # one broken conversation must not hold up the rest
                logger.exception(
                    "Could not recover a conversation.", extra={"conversation": str(conversation_id)}
                )

    def tidy(self) -> None:
        if time.monotonic() >= self._clear_out_at and not clear_out():
            self._clear_out_at = time.monotonic() + _CLEAR_OUT_SECONDS

    def _ring_listeners(self, since: datetime) -> None:
        """One query finds what other processes did, however many sockets are open."""
        changed = Conversation.objects.filter(updated_at__gte=since)
        for conversation_id, seq, written in changed.values_list("pk", "seq", Length("draft")):
            for listener in hub.listeners(conversation_id):
                known = len(listener.draft.text) if listener.draft else 0
                more_text = listener.wants_text and written > known and conversation_id not in hub.drafts
                if seq > listener.seq or more_text:
                    listener.mark_stale()
