"""Reads the events of the Responses API."""

from typing import Any

from ..base import Finish, Reply, RequestedCall, Usage
from ..failures import event_failure
from ..hosted import Reader, parse_event
from .shared import sources

Item = dict[str, Any]

_BETWEEN_MESSAGES = "\n\n"


class ResponsesReader(Reader):
    def __init__(self, data_key: str) -> None:
        self._data_key = data_key
        self._items: dict[Any, Item] = {}
        self._unfinished: set[Any] = set()
        self._spoke = False
        self._gap = ""
        self._reply = Reply()

    def read(self, data: str) -> str | None:
        if data == "[DONE]":
            self.ended = True
            return None
        event = parse_event(data)
        match kind := event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                text: str = self._gap + event["delta"]
                self._spoke, self._gap = True, ""
                return text
            case "response.output_item.added" | "response.output_item.done":
                self._read_item(event, done=kind.endswith("done"))
            case "response.completed" | "response.incomplete":
                return self._read_end(event["response"])
            case "response.failed":
                raise event_failure(event["response"].get("error") or "the response failed")
            case "error" | "response.error" | None:
                raise event_failure(event.get("error") or event)
        return None

    def reply(self) -> Reply:
        return self._reply

    def _read_item(self, event: dict[str, Any], *, done: bool) -> None:
        item = event["item"]
        key = event.get("output_index", item.get("call_id") or item.get("id"))
        self._items[key] = item
        if done:
            self._unfinished.discard(key)
        else:
            self._unfinished.add(key)
            if self._spoke and item["type"] == "message":
                self._gap = _BETWEEN_MESSAGES

    def _read_end(self, response: dict[str, Any]) -> str | None:
        """Builds the reply, and returns its text if the server streamed none."""
        if response.get("error"):
            raise event_failure(response["error"])
        finish: Finish = "stop"
        if details := response.get("incomplete_details") or response.get("status") == "incomplete":
            reason = details.get("reason") if isinstance(details, dict) else None
            finish = "filtered" if reason == "content_filter" else "length"
        items = self._output(response, finish)
        messages = [item for item in items if item["type"] == "message"]
        parts = [part for message in messages for part in message.get("content") or ()]
        layout = _layout(items)
        self._reply = Reply(
            calls=[
                RequestedCall(str(item["name"]), str(item.get("arguments") or ""))
                for item in items
                if item["type"] == "function_call"
            ],
            finish="filtered" if any(part["type"] == "refusal" for part in parts) else finish,
            usage=_usage(response["usage"]) if response.get("usage") else None,
            provider_data={self._data_key: layout} if layout else None,
            sources=sources(each for part in parts for each in part.get("annotations") or ()),
        )
        self.complete = self.ended = True
        return None if self._spoke else _BETWEEN_MESSAGES.join(filter(None, map(_text, messages)))

    def _output(self, response: dict[str, Any], finish: Finish) -> list[Item]:
        if (self._unfinished or not self._items) and response.get("output"):
            return list(response["output"])
        if finish == "stop" and any(self._items[key]["type"] == "function_call" for key in self._unfinished):
            raise event_failure("the response ended before a call did")
        # Reasoning that was cut short would be refused.
        return [
            item
            for key, item in self._items.items()
            if key not in self._unfinished or item["type"] != "reasoning"
        ]


def _text(message: Item) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in message.get("content") or ())


def _layout(items: list[Item]) -> list[Item]:
    """What has to go back with the reply's text and calls, in order. Empty if that is nothing."""
    layout: list[Item] = []
    reasoning: list[Item] = []
    tied = False  # an id ties an item to the reasoning before it, and is refused without that
    for item in items:
        if item["type"] == "reasoning":
            # With only its id it would be looked up in the vendor's store.
            if item.get("encrypted_content") or item.get("content"):
                kept = ("type", "id", "encrypted_content", "content", "summary")
                reasoning.append({"summary": []} | {name: item[name] for name in kept if item.get(name)})
            continue
        returns = item["type"] in ("message", "function_call")
        tied = returns and (tied or bool(reasoning))
        if returns:
            kept_here = ("type", "phase", "id") if tied else ("type", "phase")
            place = {name: item[name] for name in kept_here if item.get(name)}
            layout += [
                *reasoning,
                place | ({"length": len(_text(item))} if item["type"] == "message" else {}),
            ]
        reasoning = []
    return layout if any(place["type"] == "reasoning" or "phase" in place for place in layout) else []


def _usage(usage: dict[str, Any]) -> Usage:
    cache = usage.get("input_tokens_details") or {}
    return Usage(
        int(usage.get("input_tokens") or 0),
        int(usage.get("output_tokens") or 0),
        int(cache.get("cached_tokens") or 0),
        int(cache.get("cache_write_tokens") or 0),
    )
