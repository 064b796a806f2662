"""Writes a request to the Responses API. Nothing is stored at the vendor, so it holds the whole history."""

from typing import Any

from pydantic_core import to_json

from ..base import Entry, File, ModelRequest, filed_under
from .dialect import Dialect
from .shared import AFTER_RESULTS, answer_format, cache_key, data_url, function

Item = dict[str, Any]

_FEWEST_OUTPUT_TOKENS = 16  # the API refuses a lower limit

# Fields of chat completions that Responses refuses, and what takes the place of each.
_RESPELLED = {
    "max_tokens": "OUTPUT_TOKENS on the alias",
    "max_completion_tokens": "OUTPUT_TOKENS on the alias",
    "reasoning_effort": "'reasoning': {'effort': ...}",
    "verbosity": "'text': {'verbosity': ...}",
    "response_format": "'text': {'format': ...}",
    "web_search_options": "'tools': [{'type': 'web_search'}]",
    "logprobs": "'include': ['message.output_text.logprobs']",
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "logit_bias", "seed", "stop", "n"), ""),
    **dict.fromkeys(("audio", "modalities", "prediction", "functions", "function_call", "data_sources"), ""),
}


def chat_only_fields(body: dict[str, Any]) -> list[str]:
    """A problem for each field in a site's `body` that Responses would refuse."""
    return [
        f"OPTIONS['body'][{name!r}] is for chat completions, and this model uses the Responses API; "
        f"{f'use {instead}' if instead else 'remove it'}, or set OPTIONS['api'] to 'chat'"
        for name, instead in _RESPELLED.items()
        if body.get(name) is not None
    ]


def responses_body(request: ModelRequest, dialect: Dialect, data_key: str) -> dict[str, Any]:
    # Left to itself, the API makes a tool strict, and with that every parameter required.
    tools = [
        {"type": "function", "parameters": None, **function(tool, request.plain, dialect), "strict": False}
        for tool in request.tools
    ]
    answer = answer_format(request, dialect)
    encrypted = dialect.encrypted_reasoning and not request.plain
    return {
        "store": False,
        "include": ["reasoning.encrypted_content"] if encrypted else None,
        "max_output_tokens": request.max_output_tokens
        and max(request.max_output_tokens, _FEWEST_OUTPUT_TOKENS),
        "prompt_cache_key": cache_key(request, dialect),
        "tools": tools or None,
        "text": answer and {"format": {"type": "json_schema", **answer}},
        "input": _input(request, dialect, data_key),
    }


def _input(request: ModelRequest, dialect: Dialect, data_key: str) -> list[Item]:
    # Some models read the `instructions` field after the input, where it is never cached.
    opening = [{"role": "system", "content": request.instructions}] if request.instructions else []
    items: list[Item] = []
    for entry in request.history:
        items += [_user_message(entry)] if entry.role == "user" else _assistant_items(entry, data_key)
    if request.plain:
        items = _alternating(items)
    elif dialect.cache_breakpoints:
        # A cache is read only where it was written, which by default is at a request's very end. These mark
        # what other conversations share, and what the next turn will. The API keeps four, its own included.
        asked = [item for item in items[:-1] if item.get("role") == "user"]
        for message in (*opening, *asked[-2:]):
            message["content"] = parts = _parts(message["content"])
            parts[-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
    return opening + items


def _user_message(entry: Entry) -> Item:
    if not entry.files:
        return {"role": "user", "content": entry.text}
    return {"role": "user", "content": [*_parts(entry.text or []), *map(_file_part, entry.files)]}


def _parts(content: str | list[Item]) -> list[Item]:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


def _file_part(file: File) -> Item:
    if file.kind == "image":
        return {"type": "input_image", "image_url": data_url(file), "detail": "auto"}
    return {"type": "input_file", "filename": file.name, "file_data": data_url(file)}


def _assistant_items(entry: Entry, data_key: str) -> list[Item]:
    """Puts an entry's text and calls back where they stood among its reasoning."""
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": to_json(call.arguments).decode(),
        }
        for call in entry.calls
    ]
    layout = filed_under(data_key, entry.provider_data) or []
    messages_left = sum(place["type"] == "message" for place in layout)
    text = entry.text
    items: list[Item] = [] if messages_left or not text else [_assistant_text(text)]
    reasoning: list[Item] = []
    lost_reasoning = False
    for place in layout:
        if place["type"] == "reasoning":
            reasoning.append(place)
            continue
        if lost_reasoning and not reasoning:
            place = _fields(place, "type", "phase", "length")
        if place["type"] == "message":
            messages_left -= 1
            length = place["length"] if messages_left else len(text)
            item, text = _assistant_message(text[:length], place), text[length:].lstrip()
        else:
            item = calls.pop(0) | place if calls else None
        # Reasoning is refused without the item that it led to, and a later item's id without the reasoning.
        items += [*reasoning, item] if item else []
        lost_reasoning = not item if reasoning else lost_reasoning
        reasoning = []
    results = [
        {"type": "function_call_output", "call_id": call.id, "output": call.result} for call in entry.calls
    ]
    return items + calls + results


def _assistant_message(text: str, place: Item) -> Item | None:
    if not text:
        return None
    message = _assistant_text(text)
    if "id" in place:
        part = {"type": "output_text", "text": text, "annotations": []}
        return message | {"status": "completed", "content": [part]} | _fields(place, "id", "phase")
    return message | _fields(place, "phase")


def _fields(item: Item, *names: str) -> Item:
    return {name: item[name] for name in names if name in item}


def _alternating(items: list[Item]) -> list[Item]:
    """For servers that feed the items to an open model's chat template."""
    joined: list[Item] = []
    for item in items:
        last, role = joined[-1] if joined else {}, item.get("role")
        if role and role == last.get("role"):
            first, second = last["content"], item["content"]
            both_text = isinstance(first, str) and isinstance(second, str)
            last["content"] = f"{first}\n\n{second}" if both_text else _parts(first) + _parts(second)
            continue
        if role == "user" and last.get("type") == "function_call_output":
            joined.append(_assistant_text(AFTER_RESULTS))
        joined.append(item)
    return joined


def _assistant_text(text: str) -> Item:
    """Writes an earlier answer. OpenAI can do without its `type`, but llama.cpp cannot."""
    return {"type": "message", "role": "assistant", "content": text}
