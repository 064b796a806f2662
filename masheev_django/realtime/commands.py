"""What each frame asks of the engine."""

from typing import Any
from uuid import UUID

from .. import engine
from ..errors import BadInput
from ..models import Session
from ..protocol import client_frames as frames


def handle_frame(
    session: Session, conversation_id: UUID | None, frame: Any
) -> tuple[engine.Receipt | None, engine.Frame | None]:
    """A frame that changes something is answered by the events that it causes, and a repeat by its turn."""
    receipt = _apply(session, conversation_id, frame)
    if not (receipt and receipt.repeated and conversation_id):
        return receipt, None
    turn = engine.read_turn(session, engine.own_conversation(session, conversation_id), receipt.turn_id)
    return receipt, None if turn.status == "running" else {"type": "turn", **turn.wire()}


def _apply(session: Session, conversation_id: UUID | None, frame: Any) -> engine.Receipt | None:
    if isinstance(frame, frames.UpdateTools):
        engine.update_tools(session, frame.tools)
        return None
    if conversation_id is None:
        if isinstance(frame, frames.SendMessage):
            return engine.start_conversation(session, frame)
        raise BadInput("no_conversation", "Name a conversation in hello, or send a message first.")
    match frame:
        case frames.SendMessage():
            return engine.send_message(session, conversation_id, frame)
        case frames.ActionResult():
            return engine.answer_call(session, conversation_id, frame)
        case frames.DecideApproval():
            return engine.decide_as_visitor(session, conversation_id, frame)
        case frames.Stop():
            return engine.request_stop(session, conversation_id)
        case frames.Retry():
            return engine.retry_turn(session, conversation_id)
    engine.report_progress(session, conversation_id, frame.invocation_id, frame.message)
    return None


def reference(frame: Any) -> str | None:
    """Lets a client tell which of its frames was refused."""
    ids = (getattr(frame, name, None) for name in ("client_message_id", "invocation_id", "approval_id"))
    return next((str(value) for value in ids if value), None)
