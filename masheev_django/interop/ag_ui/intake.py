"""A run's input holds the client's whole history. Only a new message, a result or a decision is taken."""

from typing import Any, NamedTuple
from uuid import UUID

from ag_ui.core import ResumeEntry, RunAgentInput, TextPart, Tool, ToolMessage, UserMessage

from ... import engine
from ...errors import BadInput, Conflict, NotFound
from ...models import CallKind, CallState, Conversation, Session, Status, ToolCall
from ...protocol.client_frames import Decision, NewMessage
from ...protocol.http import ToolAnswer
from ...protocol.reading import validated

_MOST_RESUME_ENTRIES = 128


class Place(NamedTuple):
    """Where a run's stream starts."""

    conversation_id: UUID
    after: int


def take_input(session: Session, run: RunAgentInput) -> Place | None:
    """Gives `None` for a thread in which nothing has been said."""
    name = f"ag-ui\n{run.thread_id}"
    message = _last_message(run)
    notes = "\n".join(f"{item.description}: {item.value}" for item in run.context or ())
    if len(run.resume or ()) > _MOST_RESUME_ENTRIES:
        raise BadInput("invalid_request", f"resume may have at most {_MOST_RESUME_ENTRIES} entries.")
    answers = [_decision(entry) for entry in run.resume or () if entry.status == "resolved"]

    if (conversation_id := engine.find_conversation_by_name(session, name)) is None:
        if answers:
            raise NotFound("unknown_approval", "There is no such request in this thread.")
        if message is None:
            return None
        receipt = engine.start_conversation(session, message, name=name, instructions=notes)
        return Place(receipt.conversation_id, 0)

    conversation = engine.own_conversation(session, conversation_id)
    is_new = message is not None and not engine.has_message(conversation, message.client_message_id)
    place = Place(conversation_id, _rejoin_after(conversation, run, is_new))
    for decision in answers:
        engine.decide_as_visitor(session, conversation_id, decision)
    _take_results(session, conversation, run, only_own=is_new)
    if not is_new:  # a new message cancels them by itself, and the model then answers once
        _decline_cancelled(session, conversation_id, run)
    if message and (is_new or not run.resume):
        engine.send_message(session, conversation_id, message, instructions=notes)
    if conversation.status == Status.ERROR and not (is_new or run.resume):
        engine.retry_turn(session, conversation_id)
    return place


def _last_message(run: RunAgentInput) -> NewMessage | None:
    """The user's message, unless the assistant has spoken since."""
    last = next((entry for entry in reversed(run.messages) if entry.role in ("user", "assistant")), None)
    if not isinstance(last, UserMessage):
        return None
    if not last.id:
        raise BadInput("invalid_request", "A user message needs an id, which tells it from a repeat.")
    tools = [_definition(tool) for tool in run.tools or ()]
    return validated(NewMessage, {"content": _text(last), "clientMessageId": last.id, "clientTools": tools})


def _definition(tool: Tool) -> dict[str, Any]:
    options = {key: (tool.metadata or {}).get(key) for key in ("needsApproval", "readOnly", "timeout")}
    return options | tool.model_dump()


def _text(message: UserMessage | ToolMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    texts = [part.text for part in message.content if isinstance(part, TextPart)]
    if len(texts) < len(message.content):
        raise BadInput("text_only", "Messages and tool results may hold only text.")
    return "\n".join(texts)


def _decision(entry: ResumeEntry) -> Decision:
    if not isinstance(entry.payload, dict):
        raise BadInput(
            "invalid_request", 'A resolved interrupt needs the payload {"approved": true or false}.'
        )
    given = {key: entry.payload[key] for key in ("approved", "reason") if entry.payload.get(key) is not None}
    return validated(Decision, {"approvalId": entry.interrupt_id, **given})


def _decline_cancelled(session: Session, conversation_id: UUID, run: RunAgentInput) -> None:
    """A client cannot go on until it has cancelled its interrupts, so a closed one is no error."""
    for entry in run.resume or ():
        if entry.status == "cancelled":
            try:
                decision = validated(Decision, {"approvalId": entry.interrupt_id, "approved": False})
                engine.decide_as_visitor(session, conversation_id, decision)
            except Conflict:
                engine.tick(conversation_id)  # if it has only just expired, the refusal undid that
            except (BadInput, NotFound):
                pass


def _take_results(
    session: Session, conversation: Conversation, run: RunAgentInput, *, only_own: bool
) -> None:
    results = {entry.tool_call_id: entry for entry in run.messages if isinstance(entry, ToolMessage)}
    if not (results and (conversation.open_call_count or conversation.has_unknown)):
        return
    unanswered = ToolCall.objects.filter(
        conversation=conversation, kind=CallKind.CLIENT, state__in=(CallState.RUNNING, CallState.UNKNOWN)
    )
    for call in unanswered:
        result = results.get(str(call.pk))
        if result is None or call.late_result is not None or result.id == result_id(str(call.pk)):
            continue
        # Answering a call that another session still holds is refused, which beats waiting for its timeout.
        if call.session_id == session.pk or (call.is_open and not only_own):
            answer = ToolAnswer(
                execution_id=call.pk, success=not result.error, output=_text(result), error=result.error
            )
            engine.answer_call(session, conversation.pk, answer.as_frame())


def result_id(call_id: str) -> str:
    """The id of the tool message that the server writes, as opposed to one that the client does."""
    return f"{call_id}:result"


def _rejoin_after(conversation: Conversation, run: RunAgentInput, has_new_message: bool) -> int:
    """The stream starts at the user's previous message, so that a client gets what it has missed since."""
    event = engine.latest_visitor_event(conversation)
    if event is None:
        return 0
    client_id = event.frame["message"].get("clientMessageId")
    if has_new_message and all(entry.id != client_id for entry in run.messages):
        return conversation.seq  # this client has not kept that part of the thread
    return event.seq
