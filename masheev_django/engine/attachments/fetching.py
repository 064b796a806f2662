"""Reads a visitor's own files."""

from collections.abc import AsyncGenerator
from uuid import UUID

from django.db.models import QuerySet

from ...models import Attachment, AttachmentChunk, Session
from ..base.threads import arun_db
from ..limits import rates
from .refusals import refusal


def attachments_of(session: Session) -> QuerySet[Attachment]:
    mine = {"visitor": session.visitor, "inbox": session.inbox_id, "context_key": session.context_key}
    return Attachment.objects.filter(**mine).defer("text")


def own_attachment(session: Session, attachment_id: UUID) -> Attachment:
    """Returns a file if it is this session's visitor's. Anyone else's is refused as unknown."""
    rates.count_small_action(session.visitor)
    if attachment := attachments_of(session).filter(pk=attachment_id).first():
        return attachment
    raise refusal("unknown_attachment")


async def attachment_chunks(attachment: Attachment) -> AsyncGenerator[bytes]:
    """Reads a file in pieces, each of which waits its turn for a database thread."""
    for index in range(attachment.chunk_count):
        try:
            yield await arun_db(attachment.read_chunk, index)
        except AttachmentChunk.DoesNotExist:
            raise refusal("unknown_attachment") from None
