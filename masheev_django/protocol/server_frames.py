"""Frames from the server, on the socket and in `GET events/`."""

from typing import Any, Literal
from uuid import UUID

from .shapes import (
    ChatMessage,
    FinalState,
    HandoffState,
    OpenState,
    PendingApproval,
    Problem,
    Shape,
    Shown,
    Turn,
)


class Stored(Shape):
    """A stored event. Within a conversation, `seq` counts from 1 and has no gaps."""

    conversation_id: UUID | None = None
    seq: int | None = None


class MessageStored(Stored):
    """A whole message. It replaces any deltas with its id."""

    type: Literal["message"] = "message"
    message: ChatMessage


class MessageDiscarded(Stored):
    """The deltas or the message with this id are void: it was incomplete, or it is being regenerated."""

    type: Literal["message:discard"] = "message:discard"
    message_id: UUID


class MessageRated(Stored):
    type: Literal["message:rated"] = "message:rated"
    message_id: UUID
    rating: Literal["up", "down"] | None = None


class TurnRunning(Stored):
    """A turn started, or went on after a pause."""

    type: Literal["turn:running"] = "turn:running"
    turn_id: UUID


class TurnReached(Turn, Stored):  # type: ignore[misc]
    """A turn ended or paused. It has no `seq` when it answers a repeated frame."""

    type: Literal["turn"] = "turn"


class ActionUpdate(Stored):
    type: Literal["action:update"] = "action:update"
    invocation_id: UUID
    tool_name: str
    state: OpenState
    exchange_cookies: bool | None = None  # true if the call waits for `POST sessions/current/cookies/`


class ActionInvoke(Stored):
    """Run this client tool. Only its claimant gets this, and only while the call is open.

    Everyone else gets an `action:update` with the same `seq`. `pageTool` marks a call to one of the
    widget's page tools, and not to a tool that the page declared.
    """

    type: Literal["action:invoke"] = "action:invoke"
    invocation_id: UUID
    tool_name: str
    args: dict[str, Any]
    page_tool: bool | None = None


class ActionProgress(Stored):
    type: Literal["action:progress"] = "action:progress"
    invocation_id: UUID
    message: str


class ActionDone(Shown, Stored):
    type: Literal["action:done"] = "action:done"
    invocation_id: UUID
    tool_name: str
    state: FinalState


class ApprovalRequest(PendingApproval, Stored):
    type: Literal["approval:request"] = "approval:request"


class ApprovalDecided(Stored):
    type: Literal["approval:decided"] = "approval:decided"
    approval_id: UUID
    approved: bool
    state: Literal["approved", "declined", "expired", "cancelled"]
    reason: str | None = None


class HandoffChanged(Stored):
    type: Literal["handoff"] = "handoff"
    state: HandoffState


class Ready(Shape):
    """Answers `hello`. Events up to `seq` are history; later ones are live."""

    type: Literal["ready"] = "ready"
    conversation_id: UUID | None = None
    seq: int


class Delta(Shape):
    """More text of the answer being written.

    Each connection gets that answer from its start, so `offset` 0 replaces what a client already has.
    `offset` and `end` count code points.
    """

    type: Literal["delta"] = "delta"
    message_id: UUID
    text: str
    offset: int
    end: int


class Pong(Shape):
    type: Literal["pong"] = "pong"


class Error(Problem):
    """A frame was refused. `ref` is its `clientMessageId`, `invocationId` or `approvalId`.

    If the socket cannot go on, it then closes with 4000 plus the HTTP status, such as 4401.
    """

    type: Literal["error"] = "error"
    ref: str | None = None


ServerFrame = (
    Ready
    | MessageStored
    | MessageDiscarded
    | MessageRated
    | Delta
    | TurnRunning
    | TurnReached
    | ActionUpdate
    | ActionInvoke
    | ActionProgress
    | ActionDone
    | ApprovalRequest
    | ApprovalDecided
    | HandoffChanged
    | Pong
    | Error
)
