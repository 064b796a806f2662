"""Gives uploaded files to a message, and deletes those that no message took."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from ...conf import exceeds, limits
from ...models import Attachment, Conversation, Session
from ..base.db import write_transaction
from .fetching import attachments_of
from .names import unused_name
from .refusals import refusal

_UNSENT_LIFETIME = timedelta(hours=24)
_GRACE = timedelta(minutes=10)  # so that none is deleted while a message takes it
_DELETED_AT_ONCE = 5


def file_parts(session: Session, conversation: Conversation, ids: Sequence[UUID]) -> list[dict[str, Any]]:
    """Moves unsent files into a conversation that is locked, and returns the parts for their message."""
    if not ids:
        return []
    if not session.inbox.attachments_allowed:
        raise refusal("attachments_not_allowed")
    if exceeds(len(ids := list(dict.fromkeys(ids))), limits().attachments_per_message):
        raise refusal("too_many_attachments")
    unsent = Q(conversation=None, created_at__gt=timezone.now() - _UNSENT_LIFETIME)
    found = attachments_of(session).filter(unsent | Q(conversation=conversation.pk)).in_bulk(ids)
    if len(found) < len(ids):
        raise refusal("unknown_attachment")
    taken = set(Attachment.objects.filter(conversation=conversation.pk).values_list("name", flat=True))
    for attachment in (found[each] for each in ids if found[each].conversation_id is None):
        attachment.name = unused_name(attachment.name, taken)
        taken.add(attachment.name)
        still_unsent = Attachment.objects.filter(pk=attachment.pk, conversation=None)
        if not still_unsent.update(conversation=conversation.pk, name=attachment.name):
            raise refusal("unknown_attachment")
    return [found[each].as_part() for each in ids]


def discard_upload(session: Session, attachment_id: UUID) -> None:
    """Deletes a file that has not been sent."""
    if not _delete(attachments_of(session).filter(pk=attachment_id, conversation=None)):
        raise refusal("unknown_attachment")


def delete_unsent() -> bool:
    """Deletes a few files that were never sent, and returns whether there may be more."""
    old = Attachment.objects.filter(
        conversation=None, created_at__lt=timezone.now() - _UNSENT_LIFETIME - _GRACE
    )
    keys = list(old.values_list("pk", flat=True)[:_DELETED_AT_ONCE])
    return bool(keys) and _delete(old.filter(pk__in=keys)) == _DELETED_AT_ONCE


def transfer_attachments(anonymous_visitor: str, session: Session, uploaded_within: timedelta) -> None:
    """At sign-in, files follow their conversations, and those in a draft follow the visitor."""
    in_draft = Q(conversation=None, created_at__gte=timezone.now() - uploaded_within)
    moved = Q(conversation__visitor=session.visitor)
    theirs = Attachment.objects.filter(in_draft | moved, visitor=anonymous_visitor)
    theirs.update(visitor=session.visitor, address_hash="")


def _delete(attachments: QuerySet[Attachment]) -> int:
    with write_transaction():
        keys = list(attachments.select_for_update().values_list("pk", flat=True))
        Attachment.objects.filter(pk__in=keys).only("pk").delete()
    return len(keys)
