"""What each frame asks of the engine."""

from typing import Any
from uuid import UUID

from ..engine import client_calls, decisions, messages, queries, sessions
from ..engine.feed import Frame
from ..engine.messages import Receipt
from ..errors import BadInput
from ..models import Session
from ..protocol import client_frames as frames


def carry_out(
    session: Session, conversation_id: UUID | None, frame: Any
) -> tuple[Receipt | None, Frame | None]:
    """A frame that changes something is answered by the events that it causes, and a repeat by its turn."""
    receipt = _apply(session, conversation_id, frame)
    if not (receipt and receipt.repeated and conversation_id):
        return receipt, None
    turn = queries.read_turn(session, queries.own_conversation(session, conversation_id), receipt.turn_id)
    return receipt, None if turn.status == "running" else {"type": "turn", **turn.wire()}


def _apply(session: Session, conversation_id: UUID | None, frame: Any) -> Receipt | None:
    if isinstance(frame, frames.UpdateTools):
        sessions.update_tools(session, frame.tools)
        return None
    if conversation_id is None:
        if isinstance(frame, frames.SendMessage):
            return messages.start_conversation(session, frame)
        raise BadInput("no_conversation", "Name a conversation in hello, or send a message first.")
    match frame:
        case frames.SendMessage():
            return messages.send_message(session, conversation_id, frame)
        case frames.ActionResult():
            return client_calls.answer_call(session, conversation_id, frame)
        case frames.DecideApproval():
            return decisions.decide_as_visitor(session, conversation_id, frame)
        case frames.Stop():
            return messages.stop(session, conversation_id)
        case frames.Retry():
            return messages.retry(session, conversation_id)
    client_calls.report_progress(session, conversation_id, frame.invocation_id, frame.message)
    return None


def reference(frame: Any) -> str | None:
    """Lets a client tell which of its frames was refused."""
    ids = (getattr(frame, name, None) for name in ("client_message_id", "invocation_id", "approval_id"))
    return next((str(value) for value in ids if value), None)
