"""A history as chat-completions messages."""

from typing import Any

from pydantic_core import to_json

from ..base import ModelRequest, PastCall, filed_under


def messages(request: ModelRequest, data_key: str) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []
    if request.instructions:
        sent.append({"role": "system", "content": request.instructions})
    for entry in request.history:
        # Many open models' chat templates refuse two neighbours with one role.
        if sent and sent[-1]["role"] == entry.role:
            message = sent[-1]
            message["content"] += f"\n\n{entry.text}" if entry.text else ""
        else:
            message = {"role": entry.role, "content": entry.text or None}
            sent.append(message)
        if entry.provider_data:
            message.update(filed_under(data_key, entry.provider_data) or {})
        if entry.calls:
            message["tool_calls"] = [_call(call, data_key) for call in entry.calls]
            sent += [
                {"role": "tool", "tool_call_id": call.id, "content": call.result} for call in entry.calls
            ]
    return sent


def _call(call: PastCall, data_key: str) -> dict[str, Any]:
    function = {"name": call.name, "arguments": to_json(call.arguments).decode()}
    extra = filed_under(data_key, call.provider_data) or {}
    return {"id": call.id, "type": "function", "function": function, **extra}
