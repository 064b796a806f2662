"""A history as Anthropic's messages."""

from collections.abc import Sequence
from typing import Any

from ..base import Entry, File, ModelRequest, PastCall, ToolSpec, filed_under
from ..request_body import InBase64

Block = dict[str, Any]
Message = dict[str, Any]

THINKING = ("thinking", "redacted_thinking")
_NO_TOOL = ToolSpec("none", "No tool is available.", {})
_LONGEST_TITLE = 500


def declared_tools(request: ModelRequest) -> Sequence[ToolSpec]:
    """The request's tools, or a placeholder, since a history with calls is refused unless one is declared."""
    return request.tools or ([_NO_TOOL] if any(entry.calls for entry in request.history) else [])


def messages(history: Sequence[Entry], data_key: str | None) -> list[Message]:
    """Messages with alternating roles, and with the thinking that was stored under `data_key`, if given."""
    sent: list[Message] = []

    def add(role: str, blocks: list[Block]) -> None:
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += blocks
        elif blocks:
            sent.append({"role": role, "content": blocks})

    for entry in history:
        # A message that has thinking must start with it, which one that is joined to another cannot.
        starts_message = not sent or sent[-1]["role"] != entry.role
        layout = filed_under(data_key, entry.provider_data) if data_key and starts_message else None
        add(entry.role, [*map(_file, entry.files), *_blocks(entry, layout)])
        add("user", [_result(call) for call in entry.calls])
    return sent


def _blocks(entry: Entry, layout: list[Block] | None) -> list[Block]:
    """Signed thinking must return exactly where it stood among the text and the calls, as `layout` says."""
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in entry.calls
    ]
    blocks = []
    for block in layout or [{"type": "text", "text": entry.text}]:
        if block["type"] == "tool_use":
            blocks += calls[:1]
            del calls[:1]
        elif block["type"] != "text" or block["text"].strip():
            blocks.append(dict(block))  # a cache mark must not reach the stored one
    return blocks + calls


def _result(call: PastCall) -> Block:
    return {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}


def _file(file: File) -> Block:
    source = {"type": "base64", "media_type": file.media_type, "data": InBase64(file.data)}
    if file.kind == "image":
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": file.name[:_LONGEST_TITLE] or None}
