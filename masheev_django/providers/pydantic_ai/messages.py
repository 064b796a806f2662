"""Histories and replies, to and from pydantic-ai's messages."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import messages as ai

from ..base import Entry, Finish, ModelRequest, Reply, RequestedCall, Usage, filed_under

_FINISHES: dict[str | None, Finish] = {"length": "length", "content_filter": "filtered"}
_RESPONSE = TypeAdapter(ai.ModelResponse)
_KEPT = {"parts", "model_name", "provider_name"}
_KEPT_OF_A_CALL = ("id", "provider_name", "provider_details")


def messages(request: ModelRequest, data_key: str) -> list[ai.ModelMessage]:
    sent: list[ai.ModelMessage] = []

    def add(message: ai.ModelMessage) -> None:
        if sent and sent[-1].kind == message.kind:
            message.parts = [*sent.pop().parts, *message.parts]
        sent.append(message)

    if request.instructions:
        add(ai.ModelRequest([ai.SystemPromptPart(request.instructions)]))
    for entry in request.history:
        add(
            ai.ModelRequest([ai.UserPromptPart(entry.text)])
            if entry.role == "user"
            else _response(entry, data_key)
        )
        for call in entry.calls:
            result = ai.ToolReturnPart(
                call.name, call.result, call.id, outcome="failed" if call.failed else "success"
            )
            add(ai.ModelRequest([result]))
    return sent


def _response(entry: Entry, data_key: str) -> ai.ModelResponse:
    if kept := filed_under(data_key, entry.provider_data):
        response = _RESPONSE.validate_python(kept)
    else:
        response = ai.ModelResponse([ai.TextPart(entry.text)] if entry.text else [])
    calls = list(entry.calls)
    parts: list[ai.ModelResponsePart] = []
    for part in response.parts:
        if not isinstance(part, ai.ToolCallPart):
            parts.append(part)
        elif calls:
            call = calls.pop(0)
            signed: dict[str, Any] = {name: getattr(part, name) for name in _KEPT_OF_A_CALL}
            parts.append(ai.ToolCallPart(call.name, call.arguments, call.id, **signed))
    response.parts = parts + [ai.ToolCallPart(call.name, call.arguments, call.id) for call in calls]
    return response


def reply(response: ai.ModelResponse, data_key: str) -> Reply:
    calls = [
        RequestedCall(
            call.tool_name, json.dumps(call.args) if isinstance(call.args, dict) else call.args or ""
        )
        for call in response.tool_calls
    ]
    used = response.usage
    usage = (
        Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens) if used.input_tokens else None
    )
    # A signature may sit on thinking, on text or on a call.
    signed = any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in response.parts)
    kept = {data_key: _RESPONSE.dump_python(response, mode="json", include=_KEPT)} if signed else None
    return Reply(calls, _FINISHES.get(response.finish_reason, "stop"), usage, kept)
