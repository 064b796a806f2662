"""The events of a streamed message."""

import json
from collections import defaultdict
from typing import Any

from ..base import Finish, Reply, RequestedCall, Source, Usage
from ..failures import event_failure
from ..hosted import Reader, parse_event
from .messages import THINKING, Block

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "input_json_delta": "partial_json",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
}


class EventReader(Reader):
    def __init__(self, data_key: str) -> None:
        self._data_key = data_key
        self._blocks: dict[int, Block] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._counts: dict[str, int] = {}
        self._sources: dict[str, Source] = {}
        self._finish: Finish = "stop"

    def read(self, data: str) -> str | None:
        event = parse_event(data)
        match event.get("type"):
            case "content_block_delta":
                return self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                for citation in block.get("citations") or ():
                    self._cite(citation)
                return str(block["text"]) if block["type"] == "text" else None
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                if reason := event["delta"].get("stop_reason"):
                    if reason == "schema_enforcement_failed":
                        raise event_failure(reason)
                    self._finish = _FINISHES.get(reason, "stop")
                    self.complete = True
            case "message_stop":
                self.complete = self.ended = True
            case "error" | None:
                raise event_failure(event.get("error", event))
        return None

    def reply(self) -> Reply:
        for (index, name), pieces in self._pieces.items():
            self._blocks[index][name] = str(self._blocks[index].get(name) or "") + "".join(pieces)
        calls, layout = [], []
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                whole = json.dumps(block["input"]) if block.get("input") else ""
                calls.append(RequestedCall(str(block.get("name")), block.get("partial_json") or whole))
                layout.append({"type": "tool_use"})
            elif block["type"] == "text":
                layout.append({"type": "text", "text": block["text"]})
            elif block["type"] in THINKING and (block.get("signature") or block.get("data")):
                layout.append(block)  # thinking that was cut short has no signature, and would be refused
        thought = any(block["type"] in THINKING for block in layout)
        kept = {self._data_key: layout} if thought and self._finish != "filtered" else None
        return Reply(calls, self._finish, self._usage(), kept, list(self._sources.values()))

    def _read_delta(self, index: int, delta: dict[str, Any]) -> str | None:
        if delta["type"] == "citations_delta":
            self._cite(delta["citation"])
        if not (name := _DELTA_FIELDS.get(delta["type"])):
            return None
        piece = delta[name]
        if index not in self._blocks or not isinstance(piece, str):
            raise ValueError("a delta that fits no block")
        self._pieces[index, name].append(piece)
        return piece if name == "text" else None

    def _cite(self, citation: dict[str, Any]) -> None:
        url = citation.get("url") or citation.get("source")  # a citation of a document has neither
        if isinstance(url, str) and url.startswith(("https://", "http://")):
            self._sources.setdefault(url, Source(str(citation.get("title") or url), url))

    def _count(self, usage: dict[str, Any] | None) -> None:
        self._counts |= {name: count for name, count in (usage or {}).items() if isinstance(count, int)}

    def _usage(self) -> Usage | None:
        if not self._counts:
            return None
        count = defaultdict(int, self._counts)
        read, written = count["cache_read_input_tokens"], count["cache_creation_input_tokens"]
        return Usage(count["input_tokens"] + read + written, count["output_tokens"], read, written)
