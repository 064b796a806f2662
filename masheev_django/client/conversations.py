"""Conversations as a program sees them. Each method that gives a turn returns when it ends or pauses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from ..errors import BadInput, MasheevError
from ..protocol.http import ConversationPage, OpenedSession, Transcript
from ..protocol.shapes import Turn
from .connection import Connection
from .tools import AnyTool, ProgramTool, as_program_tool, sendable

Id = UUID | str

_NOT_RUN = "The tool was not run, because the program has reached its limit of tool calls."


@dataclass(slots=True)
class _OpenTurn:
    """What a paused turn needs in order to go on. Only the session that was handed a call may answer it."""

    tools: dict[str, ProgramTool] = field(default_factory=dict)
    answer_type: TypeAdapter[Any] | None = None
    session: OpenedSession | None = None


class Conversations:
    def __init__(self, connection: Connection, auto_execute_tools: bool, max_tool_executions: int) -> None:
        self._connection = connection
        self._auto_execute = auto_execute_tools
        self._most_executions = max_tool_executions
        self._paused: dict[UUID, _OpenTurn] = {}

    def create(
        self,
        messages: str | Iterable[Mapping[str, str]] = (),
        *,
        client_tools: Iterable[AnyTool] = (),
        response_schema: Any = None,
        client_message_id: str | None = None,
    ) -> Turn:
        """`messages` is one message's text, or a list of `{"role", "content"}`.

        `response_schema` is a JSON Schema, or a type such as a pydantic model. It shapes `turn.output`.
        """
        history = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        body = {"messages": [dict(message) for message in history]}
        return self._begin("conversations/", body, client_tools, response_schema, client_message_id)

    def send_message(
        self,
        conversation_id: Id,
        content: str,
        *,
        client_tools: Iterable[AnyTool] = (),
        response_schema: Any = None,
        client_message_id: str | None = None,
    ) -> Turn:
        path = _path(conversation_id, "messages/")
        return self._begin(path, {"content": content}, client_tools, response_schema, client_message_id)

    def resume_message(self, conversation_id: Id, tool_result: Mapping[str, Any]) -> Turn:
        """Answers a `pending_action` with `{"execution_id", "success", "output" or "error"}`."""
        if not (execution_id := tool_result.get("execution_id") or tool_result.get("executionId")):
            raise BadInput("invalid_request", "tool_result needs the execution_id of turn.pending_action.")
        state = self._state(conversation_id)
        return self._finish(state, self._answer(state, conversation_id, execution_id, tool_result))

    def approve(self, turn: Turn) -> Turn:
        """Consents to the turn's `pending_approval` as the key's user. Staff approvals are refused."""
        return self._decide(turn, approved=True)

    def decline(self, turn: Turn, reason: str = "") -> Turn:
        return self._decide(turn, approved=False, reason=reason)

    def refresh(self, conversation_id: Id) -> Turn:
        """The latest turn, such as after staff have decided."""
        return self._continue(conversation_id, "GET", "turn/")

    def stop(self, conversation_id: Id) -> Turn:
        return self._continue(conversation_id, "POST", "stop/")

    def retry(self, conversation_id: Id) -> Turn:
        """Asks the model again after a turn has ended in `error`."""
        return self._continue(conversation_id, "POST", "retry/")

    def get(self, conversation_id: Id) -> Transcript:
        return Transcript.model_validate(self._connection.request("GET", _path(conversation_id))[0])

    def list(self, page: int = 1, page_size: int = 20) -> ConversationPage:
        path = f"conversations/?page={page:d}&pageSize={page_size:d}"
        return ConversationPage.model_validate(self._connection.request("GET", path)[0])

    def delete(self, conversation_id: Id) -> None:
        self._connection.request("DELETE", _path(conversation_id))
        self._paused.pop(_uuid(conversation_id), None)

    def _begin(
        self, path: str, body: dict[str, Any], tools: Iterable[AnyTool], schema: Any, message_id: str | None
    ) -> Turn:
        declared = [as_program_tool(tool) for tool in tools]
        state = _OpenTurn({tool.name: tool for tool in declared})
        if schema is not None and not isinstance(schema, Mapping):
            state.answer_type = TypeAdapter(schema)
            schema = state.answer_type.json_schema()
        body |= {
            "clientMessageId": message_id or uuid4().hex,
            "clientTools": [tool.definition for tool in declared],
            "responseSchema": schema,
        }
        return self._finish(state, self._turn(state, "POST", path, body))

    def _decide(self, turn: Turn, **decision: Any) -> Turn:
        if turn.pending_approval is None:
            raise BadInput("nothing_pending", "This turn waits for no approval.")
        approval = {"approvalId": str(turn.pending_approval.approval_id), **decision}
        return self._continue(turn.conversation_id, "POST", "resume/", {"approval": approval})

    def _continue(self, conversation_id: Id, method: str, action: str, body: Any = None) -> Turn:
        state = self._state(conversation_id)
        return self._finish(state, self._turn(state, method, _path(conversation_id, action), body))

    def _state(self, conversation_id: Id) -> _OpenTurn:
        return self._paused.get(_uuid(conversation_id)) or _OpenTurn()

    def _turn(self, state: _OpenTurn, method: str, path: str, body: Any = None) -> Turn:
        answer, state.session = self._connection.request(method, path, body, state.session)
        return Turn.model_validate(answer)

    def _answer(
        self, state: _OpenTurn, conversation_id: Id, call_id: Id, result: Mapping[str, Any], query: str = ""
    ) -> Turn:
        limit = (state.session or self._connection.session()).inbox.limits.get("RESULT_BYTES")
        body = {"toolResult": {"executionId": str(call_id), **sendable(result, limit)}}
        return self._turn(state, "POST", _path(conversation_id, f"resume/{query}"), body)

    def _finish(self, state: _OpenTurn, turn: Turn) -> Turn:
        """Waits out `running`, and runs the tools that it may."""
        conversation_id, executions = turn.conversation_id, 0
        self._paused[conversation_id] = state
        while True:
            action = turn.pending_action
            tool = state.tools.get(action.tool_name) if action and self._auto_execute else None
            if turn.status == "running":
                turn = self._turn(state, "GET", _path(conversation_id, f"turn/?turnId={turn.turn_id or ''}"))
            elif not (action and tool and tool.implementation):
                break
            elif (executions := executions + 1) > self._most_executions:
                raise self._give_up(state, turn)
            else:
                turn = self._answer(state, conversation_id, action.execution_id, tool.run(action.args))
        if turn.status in ("done", "stopped"):
            self._paused.pop(conversation_id, None)
        if turn.status == "done" and state.answer_type:
            turn.output = _typed(state.answer_type, turn)
        return turn

    def _give_up(self, state: _OpenTurn, turn: Turn) -> MasheevError:
        conversation_id = turn.conversation_id
        # Without an answer, the model would be told that the call may have run.
        while action := turn.pending_action:
            turn = self._answer(state, conversation_id, action.execution_id, {"error": _NOT_RUN}, "?wait=0")
        self.stop(conversation_id)
        return MasheevError(
            "max_tool_executions",
            f"The model asked for more than max_tool_executions ({self._most_executions}) tools, "
            f"so the turn in conversation {conversation_id} was stopped.",
        )


def _typed(answer_type: TypeAdapter[Any], turn: Turn) -> Any:
    try:
        return answer_type.validate_json(to_json(turn.output))
    except ValidationError as error:
        message = f"The answer in conversation {turn.conversation_id} does not fit response_schema: {error}"
        raise MasheevError("invalid_output", message) from error


def _uuid(conversation_id: Id) -> UUID:
    try:
        return UUID(str(conversation_id).strip())
    except ValueError:
        raise BadInput("invalid_request", f"{conversation_id!r:.60} is not a conversation_id.") from None


def _path(conversation_id: Id, action: str = "") -> str:
    return f"conversations/{_uuid(conversation_id)}/{action}"
