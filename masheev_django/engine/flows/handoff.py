"""Hands a conversation to a person, and back. Meanwhile messages are stored and the assistant is silent."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from ...errors import Conflict, Forbidden
from ...models import DeskEvent, DeskEventKind, Handoff, Message, Role, Session
from ..base import compiled_sql, identity
from ..limits import rates
from ..state import outcomes
from ..state.base import Transition
from ..state.handoff import ask_for_a_person, record_desk_event, set_handoff, staff_name
from ..state.transition import transition
from ..state.turns import stop_turn
from ..state.waiting.unseen import await_reading
from .desk.notes import id_for_key
from .messages import checked_text

_CLOSING = (DeskEventKind.HANDED_BACK, DeskEventKind.RESOLVED)
_CHANGING_HANDS = (*_CLOSING, DeskEventKind.ASSIGNED, DeskEventKind.TAKEN_OVER)


def request_handoff(session: Session, conversation_id: UUID, requested: bool) -> None:
    """Asks for a person as the visitor, or goes back to the assistant."""
    if requested and not session.inbox.handoff_allowed:
        raise Forbidden("handoff_not_allowed", _("This chat cannot be passed to a person."))
    rates.count_message(session.visitor)  # each request may send mail
    with transition(conversation_id, session) as t:
        if requested:
            ask_for_a_person(t, DeskEventKind.ASKED)
            stop_turn(t, outcomes.HANDED_OFF, keep_calls=True)
        elif t.conversation.handoff != Handoff.NONE:
            record_desk_event(t, DeskEventKind.WITHDRAWN)
            set_handoff(t, Handoff.NONE)


def take_over(conversation_id: UUID, by: Any = None, seen: int | None = None) -> None:
    """Gives the conversation to a member of staff, and stops its turn."""
    with transition(conversation_id) as t:
        _refuse_if_colleague_acted(t, by, seen, _CHANGING_HANDS)
        _take_over(t, by, from_colleague=True)


def reply_as_staff(
    conversation_id: UUID, user: Any, content: str, seen: int | None = None, key: str = "", origin: str = ""
) -> Message:
    """Stores a staff message, and takes the conversation over if need be."""
    content = checked_text(content)
    message_id = id_for_key(conversation_id, key, content)
    with transition(conversation_id) as t:
        if key and (sent := compiled_sql.find(Message, pk=message_id)):
            return sent
        _refuse_if_colleague_acted(t, user, seen, _CLOSING)
        _take_over(t, user, from_colleague=False)
        conversation = t.conversation
        conversation.desk_version += 1
        conversation.waiting_since = None
        if conversation.person_asked_at and not conversation.person_replied_at:
            conversation.person_replied_at = t.now
        before, author_id = conversation.seq, user and identity.user_key(user)
        message = t.store_message(Role.STAFF, content, id=message_id, author_id=author_id)
        await_reading(t, before, origin)
        return message


def hand_back(conversation_id: UUID, by: Any = None, seen: int | None = None) -> None:
    """Gives the conversation back to the assistant."""
    with transition(conversation_id) as t:
        if t.conversation.handoff != Handoff.NONE:
            _refuse_if_anything_came(t, seen)
            record_desk_event(t, DeskEventKind.HANDED_BACK, by)
            set_handoff(t, Handoff.NONE)


def assign(conversation_id: UUID, by: Any, to: Any, seen: int | None = None) -> None:
    with transition(conversation_id) as t:
        if t.conversation.assignee_id != (to and identity.user_key(to)):
            _refuse_if_colleague_acted(t, by, seen, _CHANGING_HANDS)
            _assign(t, by, to)


def resolve(conversation_id: UUID, by: Any, seen: int | None = None) -> None:
    """Marks the conversation as needing no reply. Whoever has it, staff or the assistant, keeps it."""
    with transition(conversation_id) as t:
        conversation = t.conversation
        if not conversation.resolved_at:
            _refuse_if_anything_came(t, seen)
            conversation.resolved_at, conversation.waiting_since = t.now, None
            record_desk_event(t, DeskEventKind.RESOLVED, by)
            if conversation.handoff != Handoff.NONE:
                set_handoff(t, Handoff.ACTIVE, announce=True)


def _take_over(t: Transition, by: Any, *, from_colleague: bool) -> None:
    conversation = t.conversation
    if conversation.in_turn:  # the visitor's message loses its answer
        conversation.waiting_since = conversation.waiting_since or t.now
    stop_turn(t, outcomes.HANDED_OFF, keep_calls=True)
    if conversation.resolved_at:
        conversation.resolved_at = None
        record_desk_event(t, DeskEventKind.REOPENED, by)
    takes_it = by is not None and (from_colleague or conversation.assignee_id is None)
    if conversation.handoff != Handoff.ACTIVE:
        record_desk_event(t, DeskEventKind.TAKEN_OVER, by)
        if takes_it:
            conversation.assignee_id = identity.user_key(by)
    elif takes_it and conversation.assignee_id != identity.user_key(by):
        _assign(t, by, by)
    set_handoff(t, Handoff.ACTIVE)


def _assign(t: Transition, by: Any, to: Any) -> None:
    t.conversation.assignee_id = to and identity.user_key(to)
    record_desk_event(t, DeskEventKind.ASSIGNED, by, assignee_name=staff_name(to))


def _refuse_if_anything_came(t: Transition, seen: int | None) -> None:
    if seen not in (None, t.conversation.desk_version):
        raise Conflict(
            "changed_meanwhile", _("This conversation has changed. Read what is new, and try again.")
        )


def _refuse_if_colleague_acted(
    t: Transition, by: Any, seen: int | None, kinds: tuple[DeskEventKind, ...]
) -> None:
    if seen is None or seen == t.conversation.desk_version:
        return
    since = DeskEvent.objects.filter(conversation=t.conversation.pk, desk_version__gt=seen, kind__in=kinds)
    if since.exclude(by=by and identity.user_key(by)).exists():
        message = _("A colleague has just changed this conversation. Read what is new, and try again.")
        raise Conflict("changed_meanwhile", message)
