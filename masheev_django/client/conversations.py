"""The methods of `Client.conversations`."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID, uuid4

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from ..errors import BadInput, MasheevError
from ..protocol.http import ConversationPage, Transcript
from ..protocol.shapes import Turn
from .connection import Connection, pause_before_poll
from .tools import AnyTool, as_program_tool, sendable_result
from .turn_states import TurnState, TurnStates

Id = UUID | str

_NOT_RUN = "The tool was not run, because the program has reached its limit of tool calls."


class Conversations:
    """Starts, continues and reads conversations. What gives a turn returns when that ends or pauses."""

    def __init__(self, connection: Connection, auto_execute_tools: bool, max_tool_executions: int) -> None:
        self._connection = connection
        self._auto_execute = auto_execute_tools
        self._max_executions = max_tool_executions
        self._states = TurnStates()

    def create(
        self,
        messages: str | Iterable[Mapping[str, str]] = (),
        *,
        attachments: Iterable[Id] = (),
        client_tools: Iterable[AnyTool] = (),
        response_schema: Any = None,
        client_message_id: str | None = None,
    ) -> Turn:
        """Starts a conversation, and answers its last message if that is the user's.

        `messages` is one message's text, or a list of `{"role", "content"}`.
        `attachments` are the ids of uploaded files, and go with the last message.
        `response_schema` is a JSON Schema, or a type such as a pydantic model. It shapes `turn.output`.
        """
        history = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        body = {"messages": [dict(message) for message in history], "attachments": [*map(str, attachments)]}
        return self._start_turn("conversations/", body, client_tools, response_schema, client_message_id)

    def send_message(
        self,
        conversation_id: Id,
        content: str,
        *,
        attachments: Iterable[Id] = (),
        client_tools: Iterable[AnyTool] = (),
        response_schema: Any = None,
        client_message_id: str | None = None,
    ) -> Turn:
        """Sends the next message of a conversation. The options are those of `create`."""
        path = _path(conversation_id, "messages/")
        body = {"content": content, "attachments": [*map(str, attachments)]}
        return self._start_turn(path, body, client_tools, response_schema, client_message_id)

    def resume_message(self, conversation_id: Id, tool_result: Mapping[str, Any]) -> Turn:
        """Answers a `pending_action` with `{"execution_id", "success", "output" or "error"}`."""
        if not (execution_id := tool_result.get("execution_id") or tool_result.get("executionId")):
            raise BadInput("invalid_request", "tool_result needs the execution_id of turn.pending_action.")
        state = self._states.get(_checked_id(conversation_id))
        return self._run_until_pause(
            state, self._send_result(state, conversation_id, execution_id, tool_result)
        )

    def approve(self, turn: Turn) -> Turn:
        """Consents to the turn's `pending_approval` as the key's user. Staff approvals are refused."""
        return self._decide(turn, approved=True)

    def decline(self, turn: Turn, reason: str = "") -> Turn:
        """Refuses the turn's `pending_approval`. The model is told the reason."""
        return self._decide(turn, approved=False, reason=reason)

    def refresh(self, conversation_id: Id) -> Turn:
        """Picks up the latest turn, such as after staff have decided."""
        return self._continue_turn(conversation_id, "GET", "turn/")

    def stop(self, conversation_id: Id) -> Turn:
        """Stops the turn that is under way."""
        return self._continue_turn(conversation_id, "POST", "stop/")

    def retry(self, conversation_id: Id) -> Turn:
        """Asks the model again after a turn has ended in `error`."""
        return self._continue_turn(conversation_id, "POST", "retry/")

    def get(self, conversation_id: Id) -> Transcript:
        """Reads a conversation's messages and calls."""
        return Transcript.model_validate(self._connection.request("GET", _path(conversation_id))[0])

    def list(self, page: int = 1, page_size: int = 20) -> ConversationPage:
        """Lists the conversations of the key's user, newest first."""
        path = f"conversations/?page={page:d}&pageSize={page_size:d}"
        return ConversationPage.model_validate(self._connection.request("GET", path)[0])

    def delete(self, conversation_id: Id) -> None:
        """Deletes a conversation. Its approval records are kept."""
        self._connection.request("DELETE", _path(conversation_id))
        self._states.forget(_checked_id(conversation_id))

    def _start_turn(
        self, path: str, body: dict[str, Any], tools: Iterable[AnyTool], schema: Any, message_id: str | None
    ) -> Turn:
        declared = [as_program_tool(tool) for tool in tools]
        state = TurnState({tool.name: tool for tool in declared})
        if schema is not None and not isinstance(schema, Mapping):
            state.answer_type = TypeAdapter(schema)
            schema = state.answer_type.json_schema()
        body |= {
            "clientMessageId": message_id or uuid4().hex,
            "clientTools": [tool.definition for tool in declared],
            "responseSchema": schema,
        }
        return self._run_until_pause(state, self._request_turn(state, "POST", path, body))

    def _decide(self, turn: Turn, **decision: Any) -> Turn:
        if turn.pending_approval is None:
            raise BadInput("nothing_pending", "This turn waits for no approval.")
        approval = {"approvalId": str(turn.pending_approval.approval_id), **decision}
        return self._continue_turn(turn.conversation_id, "POST", "resume/", {"approval": approval})

    def _continue_turn(self, conversation_id: Id, method: str, action: str, body: Any = None) -> Turn:
        state = self._states.get(_checked_id(conversation_id))
        return self._run_until_pause(
            state, self._request_turn(state, method, _path(conversation_id, action), body)
        )

    def _request_turn(self, state: TurnState, method: str, path: str, body: Any = None) -> Turn:
        answer, state.session = self._connection.request(method, path, body, state.session)
        return Turn.model_validate(answer)

    def _send_result(
        self, state: TurnState, conversation_id: Id, call_id: Id, result: Mapping[str, Any], query: str = ""
    ) -> Turn:
        limit = (state.session or self._connection.session()).inbox.limits.get("RESULT_BYTES")
        body = {"toolResult": {"executionId": str(call_id), **sendable_result(result, limit)}}
        return self._request_turn(state, "POST", _path(conversation_id, f"resume/{query}"), body)

    def _run_until_pause(self, state: TurnState, turn: Turn) -> Turn:
        """Waits while the turn is `running`, and runs the tools that it may."""
        conversation_id, executions, polls = turn.conversation_id, 0, 0
        while True:
            self._states.update(turn, state)
            action = turn.pending_action
            tool = state.tools.get(action.tool_name) if action and self._auto_execute else None
            polls = polls + 1 if turn.status == "running" else 0
            if polls:
                pause_before_poll(polls)
                turn = self._request_turn(
                    state, "GET", _path(conversation_id, f"turn/?turnId={turn.turn_id or ''}")
                )
            elif not (action and tool and tool.implementation):
                break
            elif (executions := executions + 1) > self._max_executions:
                raise self._stop_at_tool_limit(state, turn)
            else:
                turn = self._send_result(state, conversation_id, action.execution_id, tool.run(action.args))
        if turn.status == "done" and state.answer_type:
            turn.output = _typed_output(state.answer_type, turn)
        return turn

    def _stop_at_tool_limit(self, state: TurnState, turn: Turn) -> MasheevError:
        """Fails the calls that wait, stops the turn, and returns the error to raise."""
        conversation_id = turn.conversation_id
        # Without an answer, the model would be told that the call may have run.
        while action := turn.pending_action:
            turn = self._send_result(
                state, conversation_id, action.execution_id, {"error": _NOT_RUN}, "?wait=0"
            )
        self.stop(conversation_id)
        return MasheevError(
            "max_tool_executions",
            f"The model asked for more than max_tool_executions ({self._max_executions}) tools, "
            f"so the turn in conversation {conversation_id} was stopped.",
        )


def _typed_output(answer_type: TypeAdapter[Any], turn: Turn) -> Any:
    try:
        return answer_type.validate_json(to_json(turn.output))
    except ValidationError as error:
        message = f"The answer in conversation {turn.conversation_id} does not fit response_schema: {error}"
        raise MasheevError("invalid_output", message) from error


def _checked_id(conversation_id: Id) -> UUID:
    try:
        return UUID(str(conversation_id).strip())
    except ValueError:
        raise BadInput("invalid_request", f"{conversation_id!r:.60} is not a conversation_id.") from None


def _path(conversation_id: Id, action: str = "") -> str:
    return f"conversations/{_checked_id(conversation_id)}/{action}"
