"""Frames from a client."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field, StrictBool

from .shapes import Lenient, Shape

Seq = Annotated[int, Field(ge=0, lt=2**53)]
ToolDefinitions = list[dict[str, Any]]
AttachmentIds = Annotated[list[UUID], Field(max_length=100)]  # each from `POST attachments/`


class Page(Lenient):
    """Where the visitor is."""

    url: str
    title: str = ""
    context: dict[str, Any] | None = None


class NewMessage(Shape):
    content: str  # may be empty beside attachments
    attachments: AttachmentIds | None = None
    client_message_id: str | None = Field(None, max_length=100)
    client_tools: ToolDefinitions | None = None  # for this turn, beside the session's
    response_schema: dict[str, Any] | None = None
    page: Page | None = None
    consented: StrictBool | None = None  # if false, an inbox that asks for consent refuses the message


class Decision(Lenient):
    approval_id: UUID
    approved: StrictBool
    reason: str = Field("", max_length=1000)


class Hello(Lenient):
    type: Literal["hello"]
    token: str
    conversation_id: UUID | None = None
    after: Seq = 0


class SendMessage(NewMessage):
    """With no conversation yet it starts one; repeated with its `clientMessageId`, it finds that one."""

    type: Literal["message"]


class ActionResult(Lenient):
    type: Literal["action:result"]
    invocation_id: UUID
    result: Any = None  # a `ClientToolResult`, or any other JSON as its `data`
    interrupted: StrictBool = False  # the tool started, but its page went away: the outcome is unknown
    navigating: StrictBool = False  # the page is changing, so the turn waits for `arrived/`


class ReportProgress(Shape):
    type: Literal["action:progress"]
    invocation_id: UUID
    message: str


class DecideApproval(Decision):
    type: Literal["approval:decide"]


class UpdateTools(Shape):
    type: Literal["tools:update"]
    tools: ToolDefinitions


class Stop(Shape):
    type: Literal["stop"]


class Retry(Shape):
    """Tries a turn in `error` again."""

    type: Literal["retry"]


class Ping(Shape):
    type: Literal["ping"]


ClientFrame = Annotated[
    Hello | SendMessage | ActionResult | ReportProgress | DecideApproval | UpdateTools | Stop | Retry | Ping,
    Field(discriminator="type"),
]
