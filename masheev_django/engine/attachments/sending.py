"""Gives uploaded files to a message."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from ...conf import exceeds, limits
from ...models import Attachment, Conversation, Session
from .deleting import UNSENT_LIFETIME
from .fetching import attachments_of
from .names import unused_name
from .refusals import refusal


def file_parts(session: Session, conversation: Conversation, ids: Sequence[UUID]) -> list[dict[str, Any]]:
    """Moves unsent files into a conversation that is locked, and returns the parts for their message."""
    if not ids:
        return []
    if not session.inbox.attachments_allowed:
        raise refusal("attachments_not_allowed")
    if exceeds(len(ids := list(dict.fromkeys(ids))), limits().attachments_per_message):
        raise refusal("too_many_attachments")
    unsent = Q(conversation=None, created_at__gt=timezone.now() - UNSENT_LIFETIME)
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


def transfer_attachments(anonymous_visitor: str, session: Session, uploaded_within: timedelta) -> None:
    """At sign-in, files follow their conversations, and those in a draft follow the visitor."""
    in_draft = Q(conversation=None, created_at__gte=timezone.now() - uploaded_within)
    moved = Q(conversation__visitor=session.visitor)
    theirs = Attachment.objects.filter(in_draft | moved, visitor=anonymous_visitor)
    theirs.update(visitor=session.visitor, address_hash="")
