"""Turns a conversation's frames into AG-UI's events."""

from ag_ui import core as ag
from django.utils import translation
from django.utils.translation import gettext

from ... import engine
from .mirror import Events, Mirror

_SHOWN = {"state", "display", "components", "events"}
_DECISION_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class Translator:
    """A front end runs any call of its own tools that a run leaves without a result. So such a call is
    shown only once it is handed over or finished, and never while it awaits approval.
    """

    def __init__(self, run: ag.RunAgentInput, language: str | None) -> None:
        self._run = run
        self._language = language
        self._client = Mirror(run.messages)
        self._turn: engine.Frame | None = None  # the latest, unless the conversation has run on since
        self._approvals: dict[str, engine.Frame] = {}
        self._handed_over: list[str] = []

    @property
    def has_ended(self) -> bool:
        turn = self._turn
        return turn is not None and (turn["status"] != "client_tool_call" or bool(self._handed_over))

    def translate(self, frame: engine.Frame) -> Events:
        client = self._client
        match frame["type"]:
            case "delta":
                yield from client.write(frame["messageId"], frame["text"], frame["offset"])
            case "message" if (message := frame["message"])["role"] != "user":
                name = "staff" if message["role"] == "staff" else None
                yield from client.write(message["id"], message["content"], name=name)
                if sources := message.get("sources"):
                    yield from client.cite(message["id"], sources)
                yield from client.end_text()
            case "message:discard":
                yield from client.discard(frame["messageId"])
            case "action:update" if frame["state"] == "running":
                yield from self._server_call(frame, {})
            case "action:invoke":
                self._handed_over.append(frame["invocationId"])
                yield from client.call(frame["invocationId"], frame["toolName"], frame["args"])
            case "action:done":
                if (call_id := frame["invocationId"]) in self._handed_over:
                    self._handed_over.remove(call_id)
                shown = {key: value for key, value in frame.items() if key in _SHOWN}
                yield from client.call(call_id, frame["toolName"], {})
                yield from client.result(call_id, shown)
            case "approval:request":
                self._approvals[frame["approvalId"]] = frame
            case "approval:decided":
                self._approvals.pop(frame["approvalId"], None)
            case "action:progress" | "handoff":
                yield ag.CustomEvent(name=frame["type"], value=frame)
            case "turn:running":
                self._turn = None
            case "turn":
                self._turn = frame

    def finish(self) -> Events:
        assert self._turn
        status = self._turn["status"]
        if status == "error":
            problem = self._turn["error"]
            yield from self._client.end_text()
            yield ag.RunErrorEvent(code=problem["code"], message=problem["message"])
            return
        interrupts = []
        for request in self._approvals.values() if status == "approval_required" else ():
            if request["approver"] == "visitor":
                yield from self._server_call(request, request["args"])
                interrupts.append(self._interrupt(request))
            else:  # not an interrupt, which the client would have to answer before it could go on
                with translation.override(self._language):
                    notice = gettext("Waiting for our team to approve")
                yield from self._client.write(request["approvalId"], notice)
        yield from self._client.end_text()
        outcome: ag.RunFinishedOutcome
        if interrupts:
            outcome = ag.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif status == "stopped":
            outcome = ag.RunFinishedCancelledOutcome()
        else:
            outcome = ag.RunFinishedSuccessOutcome(pending_tool_call_ids=self._handed_over or None)
        yield ag.RunFinishedEvent(thread_id=self._run.thread_id, run_id=self._run.run_id, outcome=outcome)

    def _server_call(self, frame: engine.Frame, arguments: engine.Frame) -> Events:
        if engine.find_server_tool(frame["toolName"]):
            yield from self._client.call(frame["invocationId"], frame["toolName"], arguments)

    def _interrupt(self, request: engine.Frame) -> ag.Interrupt:
        with translation.override(self._language):
            question = (
                request.get("sentence") or f"{gettext('Your approval is needed')}: {request['toolName']}"
            )
        return ag.Interrupt(
            id=request["approvalId"],
            reason="tool_call",
            message=question,
            tool_call_id=request["invocationId"],
            response_schema=_DECISION_SCHEMA,
            expires_at=request.get("expiresAt"),
            metadata={"toolName": request["toolName"], "args": request["args"]},
        )
