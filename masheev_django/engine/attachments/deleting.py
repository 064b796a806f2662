"""Deletes files a few pieces at a time. Freeing 100 MB at once would hold SQLite's lock for a second."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from ...models import Attachment, AttachmentChunk, Session
from ..base.db import after_commit, write_transaction
from ..base.threads import DATABASE_DOWN
from .fetching import attachments_of
from .refusals import refusal

UNSENT_LIFETIME = timedelta(hours=24)
_SWEPT_AFTER = UNSENT_LIFETIME + timedelta(minutes=10)  # so that none goes while a message takes it
_FILES_PER_SWEEP = 5
_CHUNKS_AT_ONCE = 4


def delete_attachments(attachments: QuerySet[Attachment]) -> int:
    """Puts files out of everyone's reach in the open transaction, and frees them after it.

    If the process dies in between, the sweeper takes them for uploads that have expired.
    """
    if not (keys := list(attachments.values_list("pk", flat=True))):
        return 0
    blanks = dict.fromkeys(("visitor", "address_hash", "name", "text"), "")
    count = attachments.update(conversation=None, created_at=timezone.now() - _SWEPT_AFTER, **blanks)

    def free() -> None:
        with suppress(*DATABASE_DOWN):  # they are gone, so whoever asked must not hear otherwise
            _free(Attachment.objects.filter(pk__in=keys, visitor="").only("size"))

    after_commit(free)
    return count


def discard_upload(session: Session, attachment_id: UUID) -> None:
    """Deletes a file that has not been sent."""
    with write_transaction():
        if not delete_attachments(attachments_of(session).filter(pk=attachment_id, conversation=None)):
            raise refusal("unknown_attachment")


def delete_unsent() -> bool:
    """Deletes a few files that no message took, and returns whether there may be more."""
    old = Attachment.objects.filter(conversation=None, created_at__lte=timezone.now() - _SWEPT_AFTER)
    _free(batch := list(old.only("size")[:_FILES_PER_SWEEP]))
    return len(batch) == _FILES_PER_SWEEP


def _free(attachments: Iterable[Attachment]) -> None:
    for attachment in attachments:
        for end in range(_CHUNKS_AT_ONCE, attachment.chunk_count, _CHUNKS_AT_ONCE):
            with write_transaction():
                AttachmentChunk.objects.filter(attachment=attachment, index__lt=end).delete()
        with write_transaction():
            attachment.delete()
