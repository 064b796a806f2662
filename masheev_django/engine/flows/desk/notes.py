"""Stores what staff record for each other: notes, and that an unknown outcome was checked."""

from typing import Any
from uuid import UUID, uuid4, uuid5

from django.utils.translation import gettext_lazy as _

from ....errors import Conflict, NotFound
from ....models import CallState, DeskEventKind, Note, ToolCall
from ...base import compiled_sql, identity
from ...state.handoff import record_desk_event, recount_unknown_outcomes, staff_name
from ...state.transition import transition
from ..messages import checked_text


def id_for_key(conversation_id: UUID, key: str, text: str) -> UUID:
    """Gives the same id whenever the same text comes under the same key."""
    return uuid5(conversation_id, ascii((key, text))) if key else uuid4()


def add_note(conversation_id: UUID, by: Any, text: str, key: str = "") -> Note:
    text = checked_text(text)
    note_id = id_for_key(conversation_id, key, text)
    with transition(conversation_id) as t:
        if key and (stored := compiled_sql.find(Note, pk=note_id)):
            return stored
        t.conversation.desk_version += 1
        note = Note(
            id=note_id,
            conversation_id=conversation_id,
            position=t.conversation.length,
            text=text,
            author_id=by and identity.user_key(by),
            author_name=staff_name(by),
            created_at=t.now,
        )
        return t.rows.add(note)


def mark_checked(call_id: UUID, by: Any) -> None:
    """Records that someone has found out what a call did. Its outcome stays unknown to the model."""
    conversation_id = ToolCall.objects.filter(pk=call_id).values_list("conversation", flat=True).first()
    if conversation_id is None:
        raise NotFound("unknown_call", _("There is no such call, or its conversation was deleted."))
    with transition(conversation_id) as t:
        call = t.call(call_id)
        if call is None or call.state != CallState.UNKNOWN:
            raise Conflict("not_unknown", _("This call's outcome is not unknown."))
        if not call.checked_at:
            call.checked_at, call.checked_by_name = t.now, staff_name(by)
            record_desk_event(t, DeskEventKind.CHECKED, by, call_id=call.pk)
            recount_unknown_outcomes(t)
