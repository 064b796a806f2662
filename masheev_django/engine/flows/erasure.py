"""Deletes conversations, visitors, and whatever has outlived its use."""

import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.utils import timezone

from ...errors import NotFound
from ...models import Approval, Attachment, Conversation, Counter, Inbox, Session, ToolCall, Turn
from ..attachments.deleting import delete_attachments, delete_unsent
from ..base.db import after_commit, connection, write_transaction
from ..base.hub import hub
from ..limits import reservations, usage
from ..state import outcomes
from ..state.calls import abandon_call
from ..state.transition import transition
from ..state.turns import stop_turn
from .sessions import user_visitor

_BATCH = 200
# A turn may still be acting for a session that has just expired.
_SESSION_GRACE = timedelta(hours=1)


def delete_conversation(conversation_id: UUID, owner: Session | None = None) -> None:
    """Stops and deletes a conversation. Its approvals stay, as the record of who allowed what."""
    with write_transaction():
        with transition(conversation_id, owner) as t:
            stop_turn(t, outcomes.DELETED)
            for call in t.open_calls:
                abandon_call(t, call, outcomes.DELETED)
            t.queue.clear()
        delete_attachments(Attachment.objects.filter(conversation=conversation_id))
        Conversation.objects.filter(pk=conversation_id).delete()
        for notify in (hub.notify, hub.notify_other_processes):
            after_commit(partial(notify, conversation_id))


def erase_visitor(visitor: str, inbox_ids: list[int]) -> int:
    """Removes all that these inboxes hold on a visitor, and returns how many conversations that was.

    Approvals keep their tool, decision, time and deciding staff, but nothing about the visitor.
    """
    mine = {"visitor": visitor, "inbox__in": inbox_ids}
    with write_transaction():
        Session.objects.filter(**mine).update(ended=True)
    conversation_ids = list(Conversation.objects.filter(**mine).values_list("pk", flat=True))
    _delete_all(conversation_ids)
    with write_transaction():
        approvals = Approval.objects.filter(**mine)
        approvals.filter(approver="visitor").update(decided_by=None, decided_by_name="")
        approvals.update(visitor="", user=None, arguments={}, sentence="", reason="")
        Session.objects.filter(**mine).delete()
        delete_attachments(Attachment.objects.filter(**mine))
    after_commit(hub.note_revocation)
    return len(conversation_ids)


def on_user_deleted(*, instance: Any, using: str, **kwargs: Any) -> None:
    """Receives `pre_delete`, inside the deletion's transaction."""
    if instance._meta.concrete_model is not get_user_model()._meta.concrete_model:
        return  # a child model: if its user goes too, that sends a signal of its own
    if using == connection().alias:  # in another database, the same key is someone else
        erase_visitor(user_visitor(instance), list(Inbox.objects.values_list("pk", flat=True)))


def delete_expired() -> bool:
    """Deletes one batch of expired rows, and returns whether there are more."""
    now = timezone.now()
    expired = Session.objects.filter(expires_at__lt=now - _SESSION_GRACE)
    open_calls = ToolCall.objects.filter(finished_at=None)
    their_turns = Turn.objects.filter(pk__in=open_calls.values("conversation__turn_id"))
    in_use: list[QuerySet[Any]] = [open_calls, their_turns]
    for acting in in_use:
        expired = expired.exclude(pk__in=acting.exclude(session_id=None).values("session_id"))
    counts = []
    rows: QuerySet[Any]
    for rows in (expired, Counter.objects.filter(expires__lt=time.time() - 60)):
        keys: list[Any] = list(rows.values_list("pk", flat=True)[:_BATCH])
        if keys:
            with write_transaction():
                rows.filter(pk__in=keys).delete()
            counts.append(len(keys))
    usage.delete_old_usage()
    reservations.release_abandoned()
    for inbox in Inbox.objects.filter(retention_days__gt=0):
        cutoff = now - timedelta(days=inbox.retention_days or 0)
        idle = Conversation.objects.filter(inbox=inbox, updated_at__lt=cutoff, open_call_count=0)
        old = list(idle.order_by().values_list("pk", flat=True)[:_BATCH])
        _delete_all(old)
        counts.append(len(old))
    return delete_unsent() or _BATCH in counts


def _delete_all(conversation_ids: list[UUID]) -> None:
    for conversation_id in conversation_ids:
        with suppress(NotFound):
            delete_conversation(conversation_id)
