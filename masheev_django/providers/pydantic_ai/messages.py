"""Histories and replies, to and from pydantic-ai's messages."""

import json
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import messages as ai

from ..base import Entry, Finish, ModelRequest, Reply, RequestedCall, Source, Usage, filed_under

_FINISHES: dict[str | None, Finish] = {"length": "length", "content_filter": "filtered"}
_RESPONSE = TypeAdapter(ai.ModelResponse)
_KEPT: dict[str, Any] = {
    **dict.fromkeys(("parts", "model_name", "provider_name"), True),
    # By this pydantic-ai knows to go on asking Claude to drop stale thinking.
    "provider_details": {"input_transformations"},
}
_KEPT_OF_A_CALL = ("id", "provider_name", "provider_details")


def messages(request: ModelRequest, data_key: str, *, cache_point: bool) -> list[ai.ModelMessage]:
    """With `cache_point`, the history before this turn is cached apart from the turn's passing notes."""
    sent: list[ai.ModelMessage] = []
    roles = [entry.role for entry in request.history]
    openings = [index for index, pair in enumerate(pairwise(roles), 1) if pair == ("assistant", "user")]

    def add(message: ai.ModelMessage) -> None:
        if sent and sent[-1].kind == message.kind:
            message.parts = [*sent.pop().parts, *message.parts]
        sent.append(message)

    if request.instructions:
        add(ai.ModelRequest([ai.SystemPromptPart(request.instructions)]))
    for index, entry in enumerate(request.history):
        if entry.role == "user":
            add(_request(entry, cache_point=cache_point and index in openings[-1:]))
        elif (response := _response(entry, None if request.plain else data_key)).parts:
            add(response)
        for call in entry.calls:
            result = ai.ToolReturnPart(
                call.name, call.result, call.id, outcome="failed" if call.failed else "success"
            )
            add(ai.ModelRequest([result]))
    return sent


def _request(entry: Entry, *, cache_point: bool) -> ai.ModelRequest:
    content: list[ai.UserContent] = [ai.CachePoint()] if cache_point else []
    content += [ai.BinaryContent(file.data, media_type=file.media_type) for file in entry.files]
    if content and entry.text.strip():
        content.append(entry.text)
    return ai.ModelRequest([ai.UserPromptPart(content or entry.text)])


def _response(entry: Entry, data_key: str | None) -> ai.ModelResponse:
    if data_key and (kept := filed_under(data_key, entry.provider_data)):
        response = _RESPONSE.validate_python(kept)
    else:
        response = ai.ModelResponse([ai.TextPart(entry.text)])
    calls = list(entry.calls)
    parts: list[ai.ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ai.TextPart) and not part.content.strip() and not part.provider_details:
            continue  # Bedrock refuses blank text, but Gemini may put a signature on it
        if not isinstance(part, ai.ToolCallPart):
            parts.append(part)
        elif calls:
            call = calls.pop(0)
            signed: dict[str, Any] = {name: getattr(part, name) for name in _KEPT_OF_A_CALL}
            parts.append(ai.ToolCallPart(call.name, call.arguments, call.id, **signed))
    response.parts = parts + [ai.ToolCallPart(call.name, call.arguments, call.id) for call in calls]
    return response


def reply(response: ai.ModelResponse, data_key: str) -> Reply:
    calls = [
        RequestedCall(
            call.tool_name, json.dumps(call.args) if isinstance(call.args, dict) else call.args or ""
        )
        for call in response.tool_calls
    ]
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    finish = _FINISHES.get(response.finish_reason, "stop")
    kept = None if finish == "filtered" else _kept(response, data_key)
    return Reply(calls, finish, usage if used.input_tokens else None, kept, _sources(response))


def _kept(response: ai.ModelResponse, data_key: str) -> dict[str, Any] | None:
    # A signature may sit on thinking, on text or on a call.
    if not any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in response.parts):
        return None
    return {data_key: _RESPONSE.dump_python(response, mode="json", include=_KEPT)}


def _sources(response: ai.ModelResponse) -> list[Source]:
    texts = (part for part in response.parts if isinstance(part, ai.TextPart))
    cited = (source for text in texts for citation in text.citations or () for source in citation.sources)
    titles = {source.url: source.title for source in cited if isinstance(source, ai.WebCitationSource)}
    return [Source(title or url, url) for url, title in titles.items()]
