"""Bodies and answers of the HTTP API. Paths are under `api/`; a turn's POST takes `?wait=SECONDS`."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import Field, StrictBool, model_validator

from .client_frames import ActionResult, AttachmentIds, Decision, NewMessage, Page, Seq, ToolDefinitions
from .server_frames import ServerFrame
from .shapes import Appearance, ChatMessage, HandoffState, Lenient, Shape, ToolActivity, Turn, TurnStatus


class CsrfToken(Shape):
    """Answers `GET csrf/`."""

    token: str
    header_name: str


class OpenSession(Lenient):
    """`POST sessions/`"""

    inbox_id: str | None = Field(None, max_length=50)  # an API key names its own
    tools: ToolDefinitions = []
    instructions: str | None = None
    signed_instructions: str | None = None  # from the template tag
    previous_token: str | None = Field(None, max_length=200)
    language: str | None = Field(None, max_length=35)
    time_zone: str | None = Field(None, max_length=64)
    page_tools: StrictBool = False  # it can run `open_page`, `read_page` and `fill_form`


class OpenedSession(Shape):
    token: str
    expires_at: datetime
    inbox: Appearance  # also at `GET inboxes/SLUG/`, which needs no token and can be cached
    visitor_id: str  # opaque; a page keeps its stored state only while this stays the same
    signed_in: bool
    id: UUID | None = None  # if it ends with a login; for `GET sessions/ID/not-signed-out/`
    exchange_cookies: bool | None = None  # true if the page is to use `POST sessions/current/cookies/`


class ExchangeCookies(Shape):
    """`POST sessions/current/cookies/`, and the same to each of the `paths` that it answers with"""

    path: str | None = Field(None, max_length=8000)  # which of those this is
    unreachable: StrictBool = False  # posting to `path` failed, so this goes to the usual address


class CookiesExchanged(Shape):
    paths: list[str]  # on the same origin


class SessionTools(Shape):
    """`PUT sessions/current/tools/`"""

    tools: ToolDefinitions


class EarlierMessage(Shape):
    role: Literal["user", "assistant"]
    content: str


class NewConversation(Lenient):
    """`POST conversations/`. Repeated with its `clientMessageId`, it finds the same conversation."""

    messages: list[EarlierMessage] = Field([], max_length=100)
    client_message_id: str | None = Field(None, max_length=100)  # of the last message
    attachments: AttachmentIds | None = None  # of the last message
    client_tools: ToolDefinitions | None = None
    response_schema: dict[str, Any] | None = None
    page: Page | None = None
    consented: StrictBool | None = None

    @model_validator(mode="after")
    def _files_have_a_message(self) -> Self:
        if self.attachments and not (self.messages and self.messages[-1].role == "user"):
            raise ValueError("attachments go with the last message, which must be the user's")
        return self

    def split(self) -> tuple[list[EarlierMessage], NewMessage | None]:
        """The history, and the message to answer if the last one is the user's."""
        if not self.messages or self.messages[-1].role != "user":
            return self.messages, None
        *earlier, last = self.messages
        return earlier, NewMessage(content=last.content, **self.model_dump(exclude={"messages"}))


class Regeneration(Lenient):
    """`POST conversations/ID/regenerate/`. With `content`, that replaces the visitor's last message."""

    content: str | None = None
    client_message_id: str | None = Field(None, max_length=100)  # of the new message
    turn_id: UUID | None = None  # if given, it must be the latest
    page: Page | None = None
    consented: StrictBool | None = None


class RetryRequest(Lenient):
    """`POST conversations/ID/retry/`"""

    consented: StrictBool | None = None


class ToolAnswer(Lenient):
    execution_id: UUID
    success: StrictBool
    output: Any = None  # a whole `ClientToolResult`, or any other JSON as its `data`
    error: str | None = None
    interrupted: StrictBool = False
    navigating: StrictBool = False

    def as_frame(self) -> ActionResult:
        shaped = isinstance(self.output, dict) and isinstance(self.output.get("success"), bool)
        result = dict(self.output) if shaped else {"success": True, "data": self.output}
        if not self.success:
            result.update(success=False, error=self.error or result.get("error"))
        return ActionResult(
            type="action:result",
            invocation_id=self.execution_id,
            result=result,
            interrupted=self.interrupted,
            navigating=self.navigating,
        )


class Resume(Shape):
    """`POST conversations/ID/resume/`"""

    tool_result: ToolAnswer | None = None
    approval: Decision | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.tool_result is None) == (self.approval is None):
            raise ValueError("send either toolResult or approval")
        return self


class Progress(Shape):
    """`POST conversations/ID/progress/`, answered with 204."""

    execution_id: UUID
    message: str


class Rating(Shape):
    """`POST conversations/ID/rating/`, answered with 204."""

    message_id: UUID
    rating: Literal["up", "down"] | None
    comment: str | None = Field(None, max_length=1000)  # for staff; without it, the same rating keeps its own


class HandoffRequest(Shape):
    """`POST conversations/ID/handoff/`, answered with 204. `false` takes the request back."""

    requested: StrictBool = True


class ContactRequest(Lenient):
    """`POST conversations/ID/contact/`. An empty `email` takes the address back."""

    email: str = Field(max_length=254)
    name: str | None = Field(None, max_length=100)


class Seen(Shape):
    """`POST conversations/ID/seen/`. What staff said in the events up to `seq` is then not mailed."""

    seq: Seq = Field(strict=True)


class Waiting(Shape):
    """Answers `GET conversations/ID/waiting/`, `POST contact/` and `POST seen/`."""

    notice: str  # what the visitor can expect of staff, in their language; it may be empty
    away_until: datetime | None = None  # if they wait outside office hours
    email: str | None = None  # where an answer that they do not see is mailed
    asks_for_email: bool  # whether to offer them a field for it


class Arrival(Shape):
    """`POST conversations/ID/arrived/`, from the page to which a `navigating` call has led."""

    invocation_id: UUID
    page: Page | None = None


class Withdrawal(Shape):
    """`POST conversations/ID/withdraw/`. Takes back a request that still waits for a decision."""

    approval_id: UUID


class TurnQuery(Shape):
    """For each POST that answers with a turn, `stop/` and `retry/` too, and `GET conversations/ID/turn/`."""

    wait: float = Field(25, ge=0, allow_inf_nan=False)
    turn_id: UUID | None = None  # `GET turn/` only; the default is the latest


class EventsQuery(Shape):
    """`GET conversations/ID/events/`"""

    after: Seq = 0
    wait: float = Field(0, ge=0, allow_inf_nan=False)
    # Asks for deltas too. `draftId` and `draftEnd` are the `messageId` and `end` of the last one received.
    deltas: bool = False
    draft_id: UUID | None = None
    draft_end: Seq = 0


class Events(Shape):
    events: list[ServerFrame]
    seq: int  # the conversation's latest; one answer may stop short of it


class PageQuery(Shape):
    """`GET conversations/`"""

    page: int = Field(1, ge=1, le=1_000_000)
    page_size: int = Field(20, ge=1, le=100)


class ConversationSummary(Shape):
    conversation_id: UUID
    title: str
    status: TurnStatus
    seq: int = 0  # of its latest event; version 0.1.0 sends none
    created_at: datetime
    updated_at: datetime


class ConversationPage(Shape):
    count: int
    results: list[ConversationSummary]  # newest first
    next_page: int | None = None


class Transcript(Shape):
    """Answers `GET conversations/ID/`."""

    conversation_id: UUID
    messages: list[ChatMessage]
    has_earlier: bool | None = None  # than the 4 MB of messages that it holds
    tools: list[ToolActivity]
    turn: Turn
    handoff: HandoffState
    seq: int
