"""Shares of storage for large messages, uploads, and what pages return. No budget of tokens bounds those."""

import logging
from dataclasses import dataclass

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from ...models import Session
from ...tools import Result, failure, model_text
from . import counters
from .payers import is_trusted
from .rates import network

logger = logging.getLogger("masheev.engine")

_VISITORS_PER_ADDRESS = 10
_KEPT_CHARS = 1500
_NOT_KEPT = (
    "The tool ran. This user's pages have returned too much lately, so nothing was shown to the user, "
    "and this is only the start of its result:\n"
)


@dataclass(frozen=True)
class HourlyBytes:
    """What a visitor may store of one kind in an hour. The guests at an address share a multiple of it."""

    kind: str
    setting: str
    free_bytes: int  # anything smaller is bounded by the rate of messages

    def count(self, session: Session, size: int) -> int:
        """Counts bytes against their visitor. Returns the seconds until there is room, or 0 if there is."""
        if (limit := self._limit(session, size)) is None:
            return 0
        own = self._add(f"{self.kind}:{session.visitor}", size, limit, "A visitor")
        waits = [own.seconds_left] if own.value - size >= limit else []
        shared = counters.find(self._address_key(session)) if session.user_id is None else None
        if shared and shared.value >= limit * _VISITORS_PER_ADDRESS:
            waits.append(shared.seconds_left)
        return max(waits, default=0)

    def record_stored(self, session: Session, size: int) -> None:
        """Counts bytes against a guest's address. Others share that row, so commit first.

        Only what was kept counts, so that one guest cannot use up the room of the others.
        """
        if session.user_id is None and (limit := self._limit(session, size)):
            self._add(self._address_key(session), size, limit * _VISITORS_PER_ADDRESS, "An address")

    def _limit(self, session: Session, size: int) -> int | None:
        is_free = is_trusted(session.visit) or size <= self.free_bytes
        return None if is_free else getattr(limits(), self.setting)

    def _address_key(self, session: Session) -> str:
        return f"{self.kind}:{network(session.visit.get('address', ''), ipv6_bits=56)}"

    def _add(self, key: str, size: int, limit: int, who: str) -> counters.Total:
        total = counters.add({key: size}, 3600)[key]
        if total.value - size < limit <= total.value:
            logger.warning("%s has used up its share under LIMITS[%r].", who, self.setting.upper())
        return total


MESSAGES = HourlyBytes("stored", "message_bytes_per_hour", 4 * 1024)
RESULTS = HourlyBytes("results", "result_bytes_per_hour", 8 * 1024)
UPLOADS = HourlyBytes("uploads", "attachment_bytes_per_hour", 0)
_LEAST_UPLOAD_BYTES = 1024 * 1024  # reading even a tiny file starts a process


def admit_message(session: Session, size: int) -> None:
    """Counts a message's bytes, and refuses it if there is no room."""
    if seconds := MESSAGES.count(session, size):
        message = _("Too much text was sent in a short time. Please send less, or wait.")
        raise TooMany("rate_limited", message, retry_after=seconds)


def admit_upload(session: Session, size: int) -> None:
    """Counts a file's bytes as they were sent, and refuses it if there is no room."""
    size = max(size, _LEAST_UPLOAD_BYTES)
    if seconds := UPLOADS.count(session, size):
        message = _("Too many files were sent in a short time. Please try again later.")
        raise TooMany("rate_limited", message, retry_after=seconds)
    UPLOADS.record_stored(session, size)


def cut_short(result: Result) -> Result:
    """Keeps the outcome, which the model must hear whatever the size."""
    text = _NOT_KEPT + model_text(result)[:_KEPT_CHARS]
    return {"success": True, "data": text} if result["success"] else failure(text)
