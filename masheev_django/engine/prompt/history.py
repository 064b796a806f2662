"""The conversation as the model is shown it: always valid, and trimmed to fit."""

from base64 import b32encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...models import Conversation, Message, MessageState, Role, ToolCall
from ...providers import Entry, PastCall
from ...tools import model_text
from ..base import compiled_sql
from ..base.tokens import BYTES_PER_TOKEN, entry_tokens
from ..state import outcomes

# Trimming goes well below the limit, so that the prompt's start then stays the same, and cached, for a while.
_SHARE_AFTER_TRIMMING = 0.75
_SHORTEST_CLIP = 200
_CALL_COLUMNS = ("position", "id", "name", "arguments", "provider_data", "detached", "result", "late_result")
_MESSAGE_COLUMNS = ("position", "role", "content", "state", "provider_data")


class Line(NamedTuple):
    position: int
    starts_turn: bool
    entry: Entry


def load_history(conversation: Conversation) -> list[Line]:
    window = {
        "conversation": conversation.pk,
        "position__gte": conversation.window_start,
        "position__lt": conversation.length,  # a runner that was overtaken must not send others' open calls
    }
    calls = defaultdict(list)
    for position, *call in compiled_sql.values(
        ToolCall, _CALL_COLUMNS, order=("position", "index"), **window
    ):
        calls[position].append(_past_call(*call))
    messages = compiled_sql.values(Message, _MESSAGE_COLUMNS, order=("position",), **window)
    return [
        Line(position, role == Role.USER, _entry(role, text, state, calls.get(position, ()), data))
        for position, role, text, state, data in messages
    ]


def _past_call(
    key: Any, name: str, arguments: Any, provider_data: Any, detached: bool, result: Any, late_result: Any
) -> PastCall:
    # A detached call's outcome comes as a notice, at the point in the conversation where it became known.
    waiting = detached or result is None
    text = outcomes.AWAITING_STAFF if waiting else model_text(result)
    if late_result and not waiting:
        text += f" It reported later: {model_text(late_result)}"
    # Nine letters and digits are the one form of id that every provider accepts.
    return PastCall(
        b32encode(key.bytes[-6:])[:9].decode(),
        name,
        arguments,
        text,
        not (waiting or result["success"]),
        provider_data,
    )


def _entry(role: str, text: str, state: str, calls: Sequence[PastCall], provider_data: Any) -> Entry:
    if role == Role.USER:
        return Entry("user", text)
    if role == Role.NOTICE:
        return Entry("user", f"[Notice from the site] {text}")
    if role == Role.STAFF:
        return Entry("assistant", f"[A member of staff wrote] {text}")
    if text and state != MessageState.COMPLETE:
        text += " [cut off]"
    return Entry("assistant", text, calls, provider_data)


def fit(lines: list[Line], tokens: int | None) -> list[Line]:
    """Drops the oldest turns, and if the latest is still too long by itself, clips its longest parts."""
    if tokens is None:
        return lines
    clip = max(tokens, _SHORTEST_CLIP) * BYTES_PER_TOKEN
    lines = [_clipped(line, clip // 2, clip) for line in lines]
    sizes = [entry_tokens(line.entry) for line in lines]
    if (total := sum(sizes)) <= tokens:
        return lines
    latest = max((index for index, line in enumerate(lines) if line.starts_turn), default=0)
    start = 0
    while start < latest and (total > tokens * _SHARE_AFTER_TRIMMING or lines[start].entry.role != "user"):
        total -= sizes[start]
        start += 1
    whole = lines = lines[start:]
    while total > tokens and clip > _SHORTEST_CLIP:
        clip = clip * 3 // 4
        lines = [_clipped(line, clip // 2, clip) for line in whole]
        total = sum(entry_tokens(line.entry) for line in lines)
    return lines


def _clipped(line: Line, result_bytes: int, text_bytes: int) -> Line:
    entry = line.entry
    if not entry.calls and len(entry.text) * 4 <= text_bytes:
        return line
    calls = [replace(call, result=_clip(call.result, result_bytes)) for call in entry.calls]
    return line._replace(entry=replace(entry, text=_clip(entry.text, text_bytes), calls=calls))


def _clip(text: str, size: int) -> str:
    if len(encoded := text.encode()) <= size:
        return text
    return encoded[:size].decode(errors="ignore") + " [shortened to fit; the rest is missing]"
