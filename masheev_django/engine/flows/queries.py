"""Reads conversations, transcripts and turns for the session that owns them."""

from uuid import UUID

from django.db.models import QuerySet
from pydantic_core import to_json

from ...models import Conversation, Event, Message, Role, Session, Status, ToolCall, Turn
from ...protocol import shapes
from ...protocol.http import ConversationPage, ConversationSummary, Transcript
from ..base import compiled_sql
from ..state import serializers
from ..state.transition import check_owner, no_such_conversation

_TRANSCRIPT_SHOWN_BYTES = 4 * 1024 * 1024
_CALLS_PER_READ = 20
_MESSAGES_PER_READ = 200
_BYTES_AROUND_TEXT = 200


def conversations_of(session: Session) -> QuerySet[Conversation]:
    return Conversation.objects.filter(
        visitor=session.visitor, inbox_id=session.inbox_id, context_key=session.context_key
    )


def own_conversation(session: Session, conversation_id: UUID) -> Conversation:
    """Returns a conversation if it is this session's. Anyone else's is refused as unknown."""
    conversation = compiled_sql.find(Conversation, pk=conversation_id)
    if conversation is None:
        raise no_such_conversation()
    check_owner(conversation, session)
    return conversation


def list_conversations(session: Session, page: int, size: int) -> ConversationPage:
    mine = conversations_of(session)
    rows = mine.order_by("-created_at").values("id", "title", "status", "seq", "created_at", "updated_at")
    count = mine.count()
    return ConversationPage(
        count=count,
        results=[
            ConversationSummary.model_validate({**row, "conversation_id": row["id"]})
            for row in rows[(page - 1) * size : page * size]
        ],
        next_page=page + 1 if page * size < count else None,
    )


def read_transcript(session: Session, conversation_id: UUID) -> Transcript:
    conversation = own_conversation(session, conversation_id)
    messages, has_earlier = _latest_messages(conversation)
    return Transcript.model_validate(
        {
            "conversation_id": conversation.pk,
            "messages": messages,
            "has_earlier": has_earlier or None,
            "tools": _tool_activities(conversation),
            "turn": read_turn(session, conversation, None),
            "handoff": conversation.handoff,
            "seq": conversation.seq,
        }
    )


def _latest_messages(conversation: Conversation) -> tuple[list[shapes.ChatMessage], bool]:
    """Returns as many as one answer may hold, and whether there are earlier ones."""
    stored = Message.objects.filter(conversation=conversation, replaced=False).exclude(role=Role.NOTICE)
    newest_first = (
        stored.exclude(content="", role=Role.ASSISTANT)
        .defer("provider_data", "turn_options", "words")
        .reverse()
    )
    latest: dict[UUID, shapes.ChatMessage] = {}  # by id, since a message that arrives shifts the batches
    size = start = 0
    while True:
        batch = list(newest_first[start : start + _MESSAGES_PER_READ])
        start += _MESSAGES_PER_READ
        for message in batch:
            size += len(message.content.encode()) + _BYTES_AROUND_TEXT
            if latest and size > _TRANSCRIPT_SHOWN_BYTES:
                return list(reversed(latest.values())), True
            latest[message.pk] = serializers.chat_message(message)
        if len(batch) < _MESSAGES_PER_READ:
            return list(reversed(latest.values())), False


def _tool_activities(conversation: Conversation) -> list[shapes.ToolActivity]:
    """Lists every call, but only the latest with what they showed, so that the answer's size is bounded."""
    calls = ToolCall.objects.filter(conversation=conversation)
    listed = [shapes.ToolActivity.model_validate(row) for row in calls.values("id", "name", "state")]
    whole: dict[UUID, shapes.ToolActivity] = {}
    size = 0
    for end in range(len(listed), 0, -_CALLS_PER_READ):
        batch = calls.filter(pk__in=[call.id for call in listed[max(0, end - _CALLS_PER_READ) : end]])
        for activity in map(serializers.tool_activity, batch.reverse()):
            size += len(to_json([activity.components, activity.events]))
            if size <= _TRANSCRIPT_SHOWN_BYTES:
                whole[activity.id] = activity
        if size > _TRANSCRIPT_SHOWN_BYTES:
            break
    return [whole.get(call.id, call) for call in listed]


def read_turn(session: Session, conversation: Conversation, turn_id: UUID | None) -> shapes.Turn:
    """Returns one turn, by default the latest, as this session may see it."""
    turn_id = turn_id or conversation.turn_id
    turn = compiled_sql.find(Turn, conversation=conversation.pk, pk=turn_id) if turn_id else None
    if turn is None:
        return _unstarted_turn(conversation, turn_id)
    shown = shapes.Turn(**serializers.turn_fields(turn))
    if turn.status == Status.CLIENT_TOOL_CALL:
        in_pages = filter(serializers.in_page, serializers.open_calls_of(conversation))
        if mine := next((call for call in in_pages if call.session_id == session.pk), None):
            shown.pending_action = serializers.pending_action(mine)
        else:
            shown.status = "running"
    return shown


def _unstarted_turn(conversation: Conversation, message_id: UUID | None) -> shapes.Turn:
    """Stands for a message that has no turn, or for none at all in an empty conversation."""
    status: shapes.TurnStatus = "done"
    if message_id:
        message = compiled_sql.find(Message, conversation=conversation.pk, pk=message_id)
        if message is None:
            raise no_such_conversation()
        # Its turn may have started since we looked for it.
        status = "running" if message.position is None or message.turn_id == message.pk else "stopped"
    return shapes.Turn(
        conversation_id=conversation.pk,
        turn_id=message_id,
        message_id=message_id or conversation.pk,
        status=status,
        content="",
        tools=[],
    )


def has_message(conversation: Conversation, client_id: str | None) -> bool:
    """Whether the message that a client sent under this id is stored."""
    return bool(compiled_sql.values(Message, ("id",), conversation=conversation.pk, client_id=client_id))


def latest_visitor_event(conversation: Conversation) -> Event | None:
    """Returns the event of the visitor's latest message."""
    return (
        Event.objects.filter(conversation=conversation, frame__message__role="user").order_by("-seq").first()
    )
