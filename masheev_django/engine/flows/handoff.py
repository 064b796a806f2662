"""Hands a conversation to a person, and back. Meanwhile messages are stored and the assistant is silent."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from ...errors import Forbidden
from ...models import Handoff, Role, Session
from ..base import identity
from ..limits import rates
from ..state import outcomes
from ..state.base import Transition
from ..state.handoff import ask_for_a_person, set_handoff
from ..state.transition import transition
from ..state.turns import stop_turn
from .messages import checked_text


def request_handoff(session: Session, conversation_id: UUID, requested: bool) -> None:
    """Asks for a person as the visitor, or takes that back."""
    if requested and not session.inbox.handoff_allowed:
        raise Forbidden("handoff_not_allowed", _("This chat cannot be passed to a person."))
    rates.count_message(session.visitor)  # each request may send mail
    with transition(conversation_id, session) as t:
        if requested:
            ask_for_a_person(t)
            stop_turn(t, outcomes.HANDED_OFF, keep_staff_approvals=True)
        elif t.conversation.handoff == Handoff.REQUESTED:
            set_handoff(t, Handoff.NONE)


def take_over(conversation_id: UUID) -> None:
    """Gives the conversation to staff, and stops its turn."""
    with transition(conversation_id) as t:
        _take_over(t)


def reply_as_staff(conversation_id: UUID, user: Any, content: str) -> None:
    """Stores a staff message, and takes the conversation over if need be."""
    content = checked_text(content)
    with transition(conversation_id) as t:
        _take_over(t)
        t.store_message(Role.STAFF, content, author_id=identity.user_key(user))


def hand_back(conversation_id: UUID) -> None:
    """Gives the conversation back to the assistant."""
    with transition(conversation_id) as t:
        set_handoff(t, Handoff.NONE)


def _take_over(t: Transition) -> None:
    set_handoff(t, Handoff.ACTIVE)
    stop_turn(t, outcomes.HANDED_OFF, keep_staff_approvals=True)
