"""Cancels the waiting requests of whoever has lost their access."""

from collections.abc import Container
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from ...errors import NotFound
from ...models import ApiKey, CallState, Role, Session, ToolCall, Voided
from ..base.db import after_commit, connection
from ..base.hub import hub
from ..base.identity import user_key
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import abandon_call
from ..state.transition import transition
from ..state.turns import stop_turn


def withdraw(t: Transition, calls: list[ToolCall], reason: str, voided: str = "") -> None:
    """Closes open calls without asking the model about it, since nobody is there to read its answer."""
    for call in calls:
        abandon_call(t, call, reason, voided)
    if not all(call.detached for call in calls):
        stop_turn(t, reason)
    if not t.conversation.in_turn:
        for notice in [message for message in t.queue if message.role == Role.NOTICE]:
            t.queue.remove(notice)
            t.append_to_history(notice)


def cancel_requests_of_key(key: ApiKey) -> None:
    sessions = Session.objects.filter(api_key=key).values("pk")
    _cancel(_waiting().filter(conversation__user=key.user_id, session_id__in=sessions), Voided.KEY_REVOKED)


def on_key_saved(*, instance: ApiKey, **kwargs: Any) -> None:
    if instance.revoked_at:
        cancel_requests_of_key(instance)


def on_key_deleted(*, instance: ApiKey, **kwargs: Any) -> None:
    cancel_requests_of_key(instance)


def on_user_saved(*, instance: Any, created: bool, using: str, **kwargs: Any) -> None:
    is_disabled = "is_active" not in instance.get_deferred_fields() and not instance.is_active
    if is_disabled and not created and using == connection().alias:
        _cancel(_waiting().filter(conversation__user=user_key(instance)), Voided.USER_DISABLED)


def _waiting() -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(finished_at=None, state=CallState.AWAITING_APPROVAL).order_by()


def _cancel(waiting: QuerySet[ToolCall], voided: Voided) -> None:
    after_commit(hub.note_revocation)
    conversation_of = dict(waiting.values_list("pk", "conversation"))
    for conversation_id in sorted(set(conversation_of.values())):
        cancel_waiting_calls(conversation_id, conversation_of, voided)


def cancel_waiting_calls(conversation_id: UUID, call_ids: Container[UUID | None], voided: Voided) -> bool:
    """Cancels those of the calls that still wait for a decision, and says whether any did."""
    reason, calls = outcomes.OF_VOIDED[voided], []
    with suppress(NotFound), transition(conversation_id) as t:
        calls = [c for c in t.open_calls if c.pk in call_ids and c.state == CallState.AWAITING_APPROVAL]
        if voided == Voided.CHANGED:  # the visitor is still there, and the model may ask again
            for call in calls:
                abandon_call(t, call, reason, voided)
        elif calls:
            withdraw(t, calls, reason, voided)
    return bool(calls)
