"""A history as Anthropic's messages."""

from collections.abc import Sequence
from typing import Any

from ..base import Entry, filed_under

Block = dict[str, Any]


def messages(history: Sequence[Entry], data_key: str) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []

    def add(role: str, blocks: list[Block]) -> None:
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += blocks
        elif blocks:
            sent.append({"role": role, "content": blocks})

    for entry in history:
        add(entry.role, _blocks(entry, data_key))
        if entry.calls:
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": call.id,
                    "content": call.result,
                    "is_error": call.failed,
                }
                for call in entry.calls
            ]
            add("user", results)
    return sent


def _blocks(entry: Entry, data_key: str) -> list[Block]:
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in entry.calls
    ]
    # Signed thinking must return exactly where it stood among the text and the calls.
    layout = filed_under(data_key, entry.provider_data) or [{"type": "text", "text": entry.text}]
    blocks = []
    for block in layout:
        if block["type"] == "tool_use":
            blocks += calls[:1]
            del calls[:1]
        elif block["type"] != "text" or block["text"].strip():
            blocks.append(block)
    return blocks + calls
