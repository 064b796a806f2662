"""What the SDK sends, and our values in the form that it reads."""

from typing import Any, Literal

from pydantic import Field

from ...models import Conversation
from ...protocol.client_frames import NewMessage, ToolDefinitions
from ...protocol.http import EarlierMessage, NewConversation, ToolAnswer
from ...protocol.shapes import ChatMessage, Lenient, Problem, Turn

SORT_COLUMNS = {"createdAt": "created_at", "updatedAt": "updated_at", "title": "title"}


class Addressed(Lenient):
    peer_id: str | None = None


class _TurnOptions(Lenient):
    client_tools: ToolDefinitions | None = None
    response_format: Literal["text", "json"] | None = None
    response_schema: dict[str, Any] | None = None
    additional_context: str | None = None

    def native(self) -> dict[str, Any]:
        schema = (self.response_schema or {"type": "object"}) if self.response_format == "json" else None
        return {"client_tools": self.client_tools, "response_schema": schema}


class _Message(Lenient):
    role: Literal["user", "ai", "assistant"]
    content: str


class Create(_TurnOptions):
    messages: list[_Message] = Field([], max_length=100)

    def split(self) -> tuple[list[EarlierMessage], NewMessage | None]:
        messages = [
            EarlierMessage(role="user" if each.role == "user" else "assistant", content=each.content)
            for each in self.messages
        ]
        return NewConversation(messages=messages, **self.native()).split()


class Send(_TurnOptions):
    content: str

    def message(self) -> NewMessage:
        return NewMessage(content=self.content, **self.native())


class Resume(Lenient):
    tool_result: ToolAnswer


class Listing(Lenient):
    page: int = Field(1, ge=1, le=1_000_000)
    limit: int = Field(10, ge=1, le=100)
    sort: dict[Literal["createdAt", "updatedAt", "title"], Literal[1, -1]] = {}
    filter: dict[str, Any] | None = None
    contact_id: str | None = None

    def ordering(self) -> list[str]:
        asked = [("-" if way < 0 else "") + SORT_COLUMNS[key] for key, way in self.sort.items()]
        return [*asked, "-created_at"]


class MessagesQuery(Lenient):
    messages_count: int = Field(10, ge=1)


def turn_json(turn: Turn) -> dict[str, Any]:
    tools = [{"name": tool.name, "status": tool.state, "input": None, "output": None} for tool in turn.tools]
    answer = turn.wire() | {"tools": tools}
    if problem := _problem(turn):
        # After a chain of tools the SDK passes on only `status` and `content`.
        answer |= {"status": "error", "content": problem.message, "error": problem.wire()}
        answer.pop("sources", None)  # they belong to the text that this replaces
    return answer


def _problem(turn: Turn) -> Problem | None:
    """The SDK knows only `done`, `client_tool_call` and `error`."""
    if turn.status == "running":
        message = "The assistant is still working. Read this conversation's messages later for its answer."
        return Problem(code="still_running", message=message)
    if turn.status == "stopped":
        return Problem(code="stopped", message="The turn was stopped, or a newer message replaced it.")
    if turn.status == "approval_required" and (request := turn.pending_approval):
        where = "by staff, in the admin" if request.approver == "staff" else "through the native API"
        message = f"{request.tool_name} has not run: it waits for an approval, which is given {where}."
        return Problem(code="approval_required", message=message)
    return turn.error


def conversation_json(conversation: Conversation, inbox: str) -> dict[str, Any]:
    return {
        "_id": conversation.pk,
        "title": conversation.title,
        "peerId": inbox,
        "userId": str(conversation.user_id),
        "source": "api",
        "createdAt": conversation.created_at,
        "updatedAt": conversation.updated_at,
    }


def message_json(message: ChatMessage, conversation_id: object) -> dict[str, Any]:
    cited = {"sources": [source.wire() for source in message.sources]} if message.sources else {}
    return {
        "_id": message.id,
        "conversationId": conversation_id,
        "type": "user" if message.role == "user" else "ai",
        "content": message.content,
        "status": "done" if message.state == "complete" else "error",
        "createdAt": message.created_at,
        **cited,
    }
