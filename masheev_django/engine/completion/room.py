"""How many tokens a model can read and write, and fitting a request into that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ...conf import ModelConfig, limits
from ...providers import Entry, ModelRequest
from ..base.tokens import BYTES_PER_TOKEN, ToolSpecs, entry_tokens, estimate_tokens
from .leaving_files import files_in, without_files

# Trimming goes well below the limit, so that the prompt's start then stays the same, and cached, for a while.
_SHARE_AFTER_TRIMMING = 0.75
_SHORTEST_CLIP = 200
_LEAST_INPUT, _LEAST_OUTPUT = 1000, 256


@dataclass(slots=True)
class StatedRoom:
    """What a service has said of its model's room, in refusing a request."""

    context_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Room:
    """The most tokens of one request and of its answer. `None` is no limit."""

    input: int | None
    output: int | None

    @classmethod
    def of(cls, model: ModelConfig, stated: StatedRoom) -> Self:
        """Works out the room from the alias, or else `LIMITS`, within what the service has stated."""
        output = _least(model.output_tokens or limits().output_tokens, stated.output_tokens)
        most_input = model.context_tokens or limits().context_tokens
        if window := _least(model.context_tokens, stated.context_tokens):
            output = min(output or window, window // (2 if model.output_tokens else 4) or 1)
            most_input = _least(most_input, window - output)
        return cls(most_input, output)

    def within(self, other: "Room") -> "Room":
        return Room(_least(self.input, other.input), _least(self.output, other.output))

    def shrunk(self, input_tokens: int) -> "Room":
        """Guesses a smaller room after a refusal that gave no figure. Either half may have been too long."""
        output = self.output and max(self.output // 4, min(self.output, _LEAST_OUTPUT))
        return self.within(Room(max(input_tokens // 2, _LEAST_INPUT), output))


class Fitted(NamedTuple):
    request: ModelRequest
    input_tokens: int  # an estimate
    trimmed: int  # how many entries were left out, from the start of the history


def fit_request(request: ModelRequest, room: Room, keep_from: int) -> Fitted:
    """Drops the oldest entries, but none from `keep_from` on. If that is not enough, clips the longest."""
    tools = request.tools if isinstance(request.tools, ToolSpecs) else ToolSpecs(request.tools)
    fixed = estimate_tokens(request.instructions) + estimate_tokens(tools.json)
    history, trimmed = request.history, 0
    if room.input is None:
        tokens = sum(map(entry_tokens, history))
    else:
        history, tokens, trimmed = _fit_history(history, max(room.input - fixed, room.input // 4), keep_from)
    output = _least(request.max_output_tokens, room.output)
    return Fitted(replace(request, history=history, max_output_tokens=output), fixed + tokens, trimmed)


def _fit_history(history: Sequence[Entry], most: int, keep_from: int) -> tuple[list[Entry], int, int]:
    clip = max(most, _SHORTEST_CLIP) * BYTES_PER_TOKEN
    entries = [_clipped(entry, clip) for entry in history]
    sizes = list(map(entry_tokens, entries))
    if (total := sum(sizes)) <= most:
        return entries, total, 0
    start = 0
    while start < keep_from and (total > most * _SHARE_AFTER_TRIMMING or entries[start].role != "user"):
        total -= sizes[start]
        start += 1
    entries = entries[start:]
    if total > most and files_in(entries):  # which cannot be clipped
        entries = without_files(entries, lambda file: True)
        total = sum(map(entry_tokens, entries))
    whole = entries
    while total > most and clip > _SHORTEST_CLIP:
        clip = clip * 3 // 4
        entries = [_clipped(entry, clip) for entry in whole]
        total = sum(map(entry_tokens, entries))
    return entries, total, start


def _clipped(entry: Entry, text_bytes: int) -> Entry:
    """Shortens an entry's text to `text_bytes`, and each of its results to half of that."""
    if not entry.calls and len(entry.text) * 4 <= text_bytes:
        return entry
    calls = [replace(call, result=_clip(call.result, text_bytes // 2)) for call in entry.calls]
    return replace(entry, text=_clip(entry.text, text_bytes), calls=calls)


def _clip(text: str, size: int) -> str:
    if len(encoded := text.encode()) <= size:
        return text
    return encoded[:size].decode(errors="ignore") + " [shortened to fit; the rest is missing]"


def _least(*amounts: int | None) -> int | None:
    return min(filter(None, amounts), default=None)
