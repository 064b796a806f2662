"""Limits the room that an inbox's files take, so that no visitor or address can use it all."""

import logging

from django.db.models import Count, Q, Sum
from django.utils.crypto import salted_hmac

from ...conf import limits
from ...models import Attachment, Session
from ..limits.payers import is_trusted
from ..limits.rates import network
from .refusals import refusal

logger = logging.getLogger("masheev.engine")

_BYTES_PER_FILE = 16 * 1024  # so that tiny files are bounded too
_VISITORS_PART, _ADDRESS_PART = 1 / 20, 1 / 5


def address_hash(session: Session) -> str:
    """Is empty unless the visitor is a guest, who can become a new visitor at will."""
    if session.user_id is not None or is_trusted(session.visit):
        return ""
    address = network(session.visit.get("address", ""), ipv6_bits=56)
    return salted_hmac("masheev.attachments", address, algorithm="sha256").hexdigest()[:16]


def check_room(session: Session, size: int) -> None:
    """Refuses a file that would pass the inbox's limit, or whose sender has used up a share of it."""
    if (limit := limits().attachment_storage_bytes) is None:
        return
    address = address_hash(session)
    holders = {"inbox": None, "visitor": Q(visitor=session.visitor), "address": Q(address_hash=address)}
    used = Attachment.objects.filter(inbox=session.inbox_id).aggregate(
        **{
            f"by_{name}": Sum("size", filter=theirs, default=0)
            + Count("size", filter=theirs) * _BYTES_PER_FILE
            for name, theirs in holders.items()
        }
    )
    if not is_trusted(session.visit) and used["by_visitor"] >= limit * _VISITORS_PART:
        raise refusal("own_storage_full")
    if address and used["by_address"] >= limit * _ADDRESS_PART:
        raise refusal("storage_full")
    if used["by_inbox"] + size > limit:
        logger.error(
            "The inbox %r has no room for more files. Raise LIMITS['ATTACHMENT_STORAGE_BYTES'], or have "
            "the inbox delete old conversations.",
            session.inbox.slug,
        )
        raise refusal("storage_full")
