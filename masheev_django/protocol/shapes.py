"""Values that appear in both frames and HTTP answers."""

from datetime import datetime
from typing import Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from ..errors import MasheevError

TurnStatus = Literal["running", "done", "client_tool_call", "approval_required", "stopped", "error"]
OpenState = Literal["ready", "awaiting_approval", "offered", "running"]
FinalState = Literal["succeeded", "failed", "declined", "expired", "cancelled", "unknown"]
HandoffState = Literal["none", "requested", "active"]


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)

    def wire(self) -> dict[str, Any]:
        """The JSON form. A field that is `None` is left out."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Lenient(Shape):
    """For what clients send: many write `null` for an optional field that they have no value for."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value is not None}


class Problem(Shape):
    code: str
    message: str
    retry_after: int | None = None

    @classmethod
    def of(cls, error: MasheevError, **more: Any) -> Self:
        return cls(code=error.code, message=error.message, retry_after=error.retry_after, **more)


class Source(Shape):
    """What an answer cites as `[number]`. `url` is an address, a path on the site, or empty."""

    number: int
    title: str
    url: str


class AttachedFile(Shape):
    """A file as it is stored. `GET attachments/ID/` gives its content."""

    id: UUID
    name: str
    media_type: str
    size: int
    width: int | None = None
    height: int | None = None


class UploadedFile(AttachedFile):
    """Answers `POST attachments/`."""

    note: str | None = None  # for the visitor, if only staff or a tool can make use of it


class ChatMessage(Shape):
    id: UUID
    role: Literal["user", "assistant", "staff"]
    content: str
    state: Literal["complete", "stopped", "incomplete"]
    created_at: datetime
    client_message_id: str | None = None
    rating: Literal["up", "down"] | None = None
    sources: list[Source] | None = None
    attachments: list[AttachedFile] | None = None


class Shown(Shape):
    """The part of a tool's result that is meant for the page."""

    display: Literal["text", "card", "silent"] | None = None
    # {card?, cards?, quickReplies?: [{label, value}]}. A card is
    # {title, subtitle?, fields?: [{label, value}], url?, image?, actions?: [{label, url} or {label, value}]}
    components: dict[str, Any] | None = None
    events: dict[str, Any] | None = None  # DOM event names, each with its `detail`


class ToolActivity(Shown):
    id: UUID
    name: str
    state: OpenState | FinalState


class PendingAction(Shape):
    execution_id: UUID
    tool_name: str
    args: dict[str, Any]
    page_tool: bool | None = None


class PendingApproval(Shape):
    approval_id: UUID
    invocation_id: UUID
    tool_name: str
    args: dict[str, Any]  # empty when staff decide
    approver: Literal["visitor", "staff"]
    sentence: str | None = None
    expires_at: datetime | None = None


class Turn(Shape):
    conversation_id: UUID
    turn_id: UUID | None = None  # the id of the message that it answers
    message_id: UUID  # its latest assistant message, or else the id above it
    status: TurnStatus
    content: str
    tools: list[ToolActivity]
    sources: list[Source] | None = None
    output: Any = None
    pending_action: PendingAction | None = None
    pending_approval: PendingApproval | None = None
    error: Problem | None = None


class Appearance(Shape):
    """An inbox as anyone may see it. Empty text means the widget's own default."""

    id: str
    enabled: bool
    agent_name: str
    greeting: str
    placeholder: str
    questions: list[str]
    position: Literal["left", "right"]
    color_scheme: Literal["light", "dark", "auto"]
    accent_color: str
    hide_header: bool
    privacy_url: str
    require_consent: bool
    image_hosts: list[str]
    sign_in_required: bool
    handoff_allowed: bool
    page_context: bool
    attachments_allowed: bool = False
    # CLIENT_TOOLS, TOOL_PARAMETERS, DESCRIPTION_CHARS, MESSAGE_CHARS, RESULT_BYTES, ATTACHMENT_BYTES and
    # ATTACHMENTS_PER_MESSAGE; null if lifted
    limits: dict[str, int | None]
