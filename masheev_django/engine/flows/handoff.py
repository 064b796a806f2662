"""Handing a conversation to a person, and back. Meanwhile messages are stored and the assistant is silent."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from ... import signals
from ...errors import Forbidden
from ...models import Conversation, Handoff, Role, Session
from ...protocol.server_frames import HandoffChanged
from ...providers import ToolSpec
from ...tools import HANDOFF_TOOL, Result
from ..limits import rates
from ..state import outcomes
from ..state.base import Transition
from ..state.transition import transition
from ..state.turns import stop_turn
from .messages import checked_text

HANDOFF_SPEC = ToolSpec(
    HANDOFF_TOOL,
    "Pass this chat to a human. Only when the user asks for one, or has a complaint that no tool can settle.",
    {"type": "object", "properties": {}},
)
HANDOFF_RESULT: Result = {"success": True, "data": "Staff have been told. Say that a person will reply here."}


def ask_for_a_person(t: Transition) -> None:
    if t.conversation.handoff == Handoff.NONE:
        _set(t, Handoff.REQUESTED)
        t.signal(signals.handoff_requested, Conversation, conversation=t.conversation)


def request_handoff(session: Session, conversation_id: UUID, requested: bool) -> None:
    if requested and not session.inbox.handoff_allowed:
        raise Forbidden("handoff_not_allowed", _("This chat cannot be passed to a person."))
    rates.count_message(session.visitor)  # each request may send mail
    with transition(conversation_id, session) as t:
        if requested:
            ask_for_a_person(t)
            stop_turn(t, outcomes.HANDED_OFF, keep_staff_approvals=True)
        elif t.conversation.handoff == Handoff.REQUESTED:
            _set(t, Handoff.NONE)


def take_over(conversation_id: UUID) -> None:
    with transition(conversation_id) as t:
        _take_over(t)


def reply_as_staff(conversation_id: UUID, user: Any, content: str) -> None:
    """Takes the conversation over, if need be."""
    content = checked_text(content)
    with transition(conversation_id) as t:
        _take_over(t)
        t.store_message(Role.STAFF, content, author_id=user.pk)


def hand_back(conversation_id: UUID) -> None:
    with transition(conversation_id) as t:
        _set(t, Handoff.NONE)


def _take_over(t: Transition) -> None:
    _set(t, Handoff.ACTIVE)
    stop_turn(t, outcomes.HANDED_OFF, keep_staff_approvals=True)


def _set(t: Transition, state: Handoff) -> None:
    if t.conversation.handoff != state:
        t.conversation.handoff = state
        t.emit(HandoffChanged.model_validate({"state": str(state)}))
