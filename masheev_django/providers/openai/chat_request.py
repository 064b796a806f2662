"""Writes a chat-completions request."""

from typing import Any

from pydantic_core import to_json

from ..base import Entry, File, ModelRequest, PastCall, filed_under
from .dialect import Dialect
from .shared import AFTER_RESULTS, answer_format, cache_key, data_url, function

Message = dict[str, Any]

# Gemini's published stand-in, for a call that another model made.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def chat_body(request: ModelRequest, dialect: Dialect, data_key: str) -> dict[str, Any]:
    tools = [
        {"type": "function", "function": function(tool, request.plain, dialect)} for tool in request.tools
    ]
    # Other servers force the format from the first token, which leaves the model no way to call a tool.
    answer = answer_format(request, dialect) if dialect.is_openai or not tools else None
    return {
        "stream_options": {"include_usage": True} if dialect.stream_options and not request.plain else None,
        dialect.max_tokens_field: request.max_output_tokens,
        "prompt_cache_key": cache_key(request, dialect) if dialect.is_openai else None,
        "tools": tools or None,
        "response_format": answer and {"type": "json_schema", "json_schema": answer},
        "messages": _messages(request, dialect, data_key),
    }


def _messages(request: ModelRequest, dialect: Dialect, data_key: str) -> list[Message]:
    sent: list[Message] = []
    if request.instructions:
        sent.append({"role": "system" if dialect.system_role else "user", "content": request.instructions})
    alternating = request.plain or not dialect.user_after_tool
    for entry in request.history:
        previous = sent[-1]["role"] if sent else None
        if alternating and (previous, entry.role) == ("tool", "user"):
            sent.append({"role": "assistant", "content": AFTER_RESULTS})
        # Many open models' chat templates refuse two neighbours with one role.
        if previous != entry.role:
            sent.append({"role": entry.role, "content": None})
        message = sent[-1]
        message["content"] = _with_content(message["content"], entry)
        if entry.provider_data and dialect.reasoning_back != "never":
            message.update(filed_under(data_key, entry.provider_data) or {})
        if entry.calls:
            message["tool_calls"] = calls = [_call(call, data_key) for call in entry.calls]
            if dialect.signed_calls:
                calls[0].setdefault("extra_content", _NO_SIGNATURE)
            if not dialect.text_beside_calls:
                message["content"] = None
            sent += [
                {"role": "tool", "tool_call_id": call.id, "content": call.result} for call in entry.calls
            ]
    # DeepSeek wants the field on every assistant message, also on those that it did not write.
    if dialect.reasoning_back == "always" or any("reasoning_content" in message for message in sent):
        for message in sent:
            if message["role"] == "assistant":
                message.setdefault("reasoning_content", "")
    return sent


def _with_content(content: str | list[Message] | None, entry: Entry) -> str | list[Message] | None:
    """Adds an entry to a message's content, which stays a string until there is a file."""
    if not isinstance(content, list):
        if not entry.files:
            return f"{content}\n\n{entry.text}" if content and entry.text else content or entry.text or None
        content = _text_parts(content)
    return [*content, *_text_parts(entry.text), *map(_file_part, entry.files)]


def _text_parts(text: str | None) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []


def _file_part(file: File) -> Message:
    if file.kind == "image":
        return {"type": "image_url", "image_url": {"url": data_url(file)}}
    return {"type": "file", "file": {"filename": file.name, "file_data": data_url(file)}}


def _call(call: PastCall, data_key: str) -> Message:
    called = {"name": call.name, "arguments": to_json(call.arguments).decode()}
    extra = filed_under(data_key, call.provider_data) or {}
    return {"id": call.id, "type": "function", "function": called, **extra}
