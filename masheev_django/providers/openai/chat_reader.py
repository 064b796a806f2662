"""Reads chat-completions chunks, in the dialects that servers really send."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..base import Finish, Reply, RequestedCall, Source, Usage
from ..failures import event_failure
from ..hosted import Reader, parse_event
from .shared import sources

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "filtered"}
_FAILED_FINISHES = ("error", "abort", "insufficient_system_resource")


@dataclass(slots=True)
class _Call:
    id: Any
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


class ChunkReader(Reader):
    def __init__(self, data_key: str) -> None:
        self._data_key = data_key
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}  # None finds the latest call
        self._reasoning: dict[str, list[str]] = {"reasoning_content": [], "reasoning": []}
        self._sources: dict[Source, None] = {}
        self._reasoning_details: list[dict[str, Any]] = []
        self._finish: Finish = "stop"
        self._usage: Usage | None = None

    def read(self, data: str) -> str | None:
        if data == "[DONE]":
            self.complete = self.ended = True
            return None
        chunk = parse_event(data)
        if chunk.get("error") or chunk.get("object") == "error":
            self.complete = False  # OpenRouter can report a failure after the finish
            raise event_failure(chunk.get("error") or chunk)
        usage = chunk.get("usage") or ("x_groq" in chunk and chunk["x_groq"].get("usage"))
        if usage and usage.get("prompt_tokens"):
            self._usage = _usage(usage)
        if not (choices := chunk.get("choices")):
            return None
        choice = choices[0]
        text = self._read_delta(delta) if (delta := choice.get("delta")) else None
        if reason := choice.get("finish_reason"):
            if reason in _FAILED_FINISHES or "MALFORMED_FUNCTION_CALL" in reason:
                raise event_failure(choice.get("error") or reason)
            # Gemini adds its own reason, as in "content_filter: PROHIBITED_CONTENT".
            self._finish = _FINISHES.get(reason.partition(":")[0], self._finish)
            self.complete = True
        return text

    def reply(self) -> Reply:
        calls = [
            RequestedCall(call.name, "".join(call.fragments), self._filed(call.extra)) for call in self._calls
        ]
        return Reply(
            calls, self._finish, self._usage, self._filed(self._kept_reasoning()), list(self._sources)
        )

    def _kept_reasoning(self) -> dict[str, Any]:
        """Reasoning goes back in the field it came in. DeepSeek wants all of it, others what led to calls."""
        kept: dict[str, Any] = {"reasoning_content": "".join(self._reasoning["reasoning_content"])}
        if self._calls and self._reasoning_details:
            kept["reasoning_details"] = self._reasoning_details
        elif self._calls and not kept["reasoning_content"]:
            kept["reasoning"] = "".join(self._reasoning["reasoning"])
        return {name: value for name, value in kept.items() if value}

    def _filed(self, fields: dict[str, Any]) -> dict[str, Any] | None:
        return {self._data_key: fields} if fields else None

    def _read_delta(self, delta: dict[str, Any]) -> str | None:
        text = delta.get("content")
        if len(delta) == 1 and type(text) is str:
            return text
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)
        for name, pieces in self._reasoning.items():
            if reasoning := delta.get(name):
                pieces.append(str(reasoning))
        if annotations := delta.get("annotations"):
            self._sources |= dict.fromkeys(sources(annotations))
        for detail in delta.get("reasoning_details") or ():
            self._read_reasoning_detail(detail)
        if refusal := delta.get("refusal"):
            self._finish = "filtered"
            return str(refusal)
        if text is None or isinstance(text, str):
            return text
        return "".join(part["text"] for part in text if part["type"] == "text")

    def _read_call(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        index, call_id, name = fragment.get("index"), fragment.get("id"), function.get("name")
        call = self._by_index.get(index)
        if call is None or _opens_another(call, index, call_id, name):
            call = self._by_index[index] = self._by_index[None] = _Call(call_id)
            self._calls.append(call)
        call.name = call.name or str(name or "")
        if (arguments := function.get("arguments")) is not None:
            call.fragments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if extra := fragment.get("extra_content"):
            call.extra["extra_content"] = extra

    def _read_reasoning_detail(self, detail: dict[str, Any]) -> None:
        """Joins the pieces of one block, because its signature covers the whole text."""
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        part = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        same_block = (last.get("type"), last.get("index")) == (detail["type"], detail.get("index"))
        if part and same_block and not last.get("signature"):
            joined = (last.get(part) or "") + (detail.get(part) or "")
            last.update({name: value for name, value in detail.items() if value}, **{part: joined})
        else:
            self._reasoning_details.append(detail)


def _opens_another(call: _Call, index: int | None, call_id: Any, name: Any) -> bool:
    # Servers leave the index out, or give every call index 0, or give every fragment a fresh id.
    if call_id and call.id:
        return call_id != call.id and (index is None or bool(name))
    return index is None and bool(name and call.name)


def _usage(usage: dict[str, Any]) -> Usage:
    prompt = int(usage["prompt_tokens"])
    # Some servers count reasoning only in the total.
    output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
    cache = usage.get("prompt_tokens_details") or {}
    cached = cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    return Usage(prompt, output, int(cached or 0), int(cache.get("cache_write_tokens") or 0))
