"""What a session may read."""

from uuid import UUID

from django.db.models import QuerySet

from ...models import Conversation, Event, Message, Role, Session, Status, ToolCall
from ...protocol.http import ConversationPage, ConversationSummary, Transcript
from ...protocol.shapes import Turn
from ..base import compiled_sql
from ..state import serializers
from ..state.transition import check_owner, no_such_conversation


def conversations_of(session: Session) -> QuerySet[Conversation]:
    return Conversation.objects.filter(
        visitor=session.visitor, inbox_id=session.inbox_id, context_key=session.context_key
    )


def own_conversation(session: Session, conversation_id: UUID) -> Conversation:
    conversation = compiled_sql.find(Conversation, pk=conversation_id)
    if conversation is None:
        raise no_such_conversation()
    check_owner(conversation, session)
    return conversation


def list_conversations(session: Session, page: int, size: int) -> ConversationPage:
    mine = conversations_of(session)
    rows = mine.order_by("-created_at").values("id", "title", "status", "created_at", "updated_at")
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
    messages = Message.objects.filter(conversation=conversation).exclude(role=Role.NOTICE).exclude(content="")
    return Transcript.model_validate(
        {
            "conversation_id": conversation.pk,
            "messages": [serializers.chat_message(message) for message in messages],
            "tools": [
                serializers.tool_activity(call) for call in ToolCall.objects.filter(conversation=conversation)
            ],
            "turn": read_turn(session, conversation, None),
            "handoff": conversation.handoff,
            "seq": conversation.seq,
        }
    )


def read_turn(session: Session, conversation: Conversation, turn_id: UUID | None) -> Turn:
    """One turn, by default the latest, as this session may see it."""
    turn_id = turn_id or conversation.turn_id
    is_latest = turn_id == conversation.turn_id
    if not (is_latest and conversation.in_turn):
        endings = Event.objects.filter(conversation=conversation, ends_turn=turn_id).order_by("-seq")
        if turn_id and (frame := endings.values_list("frame", flat=True).first()):
            return Turn.model_validate(frame)
    if not is_latest:
        assert turn_id
        return _turn_without_ending(conversation, turn_id)
    turn = Turn(**serializers.turn_fields(conversation))
    if conversation.status == Status.CLIENT_TOOL_CALL:
        in_pages = filter(serializers.in_page, serializers.open_calls_of(conversation))
        if mine := next((call for call in in_pages if call.session_id == session.pk), None):
            turn.pending_action = serializers.pending_action(mine)
        else:
            turn.status = "running"
    return turn


def _turn_without_ending(conversation: Conversation, turn_id: UUID) -> Turn:
    """It waits in the queue, or a newer message superseded it."""
    message = Message.objects.filter(conversation=conversation, pk=turn_id).first()
    if message is None:
        raise no_such_conversation()
    # It may have started since `conversation` was read.
    waiting = message.position is None or message.position >= conversation.length
    calls = ToolCall.objects.filter(conversation=conversation, turn_id=turn_id)
    return Turn(
        conversation_id=conversation.pk,
        turn_id=turn_id,
        message_id=turn_id,
        status="running" if waiting else "stopped",
        content="",
        tools=[] if waiting else [serializers.tool_activity(call) for call in calls],
    )


def has_message(conversation: Conversation, client_id: str | None) -> bool:
    """Whether the message that a client sent under this id is stored."""
    return bool(compiled_sql.values(Message, ("id",), conversation=conversation.pk, client_id=client_id))


def latest_visitor_event(conversation: Conversation) -> Event | None:
    """Returns the event of the visitor's latest message."""
    return (
        Event.objects.filter(conversation=conversation, frame__message__role="user").order_by("-seq").first()
    )
