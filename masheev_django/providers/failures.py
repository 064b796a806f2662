"""Sorts what a model server says when it fails into the kinds that the engine acts on."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.utils.http import parse_http_date_safe

from ..conf import ModelConfig
from .base import Failure, ProviderError

_DETAIL_CHARS = 1000
_SHORTEST_SECRET = 8
_SHORTEST_HIDDEN = 4
# These repeat what a visitor or the model wrote, which must not decide a failure's kind.
_ECHOES = ("input", "flagged_input", "failed_generation")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Servers agree on no code for these, and send them under 400, 403, 413, 422, 429 and 500 alike.
_NO_CREDIT = _any_of(
    r"insufficient[ _](quota|balance|credits)",
    r"billing_(error|hard_limit|not_active)|credit[ _]balance|exceeded_current_quota|blocked_api_access",
    r"spend(ing)?[ _](limit|cap)|usage_limit_(exceeded|reached)|specified (workspace )?API usage limits",
    r"api key not valid|invalid_api_key|API_KEY_INVALID",
)
_FILTERED = _any_of(
    r"\bcontent_filter\b|content[ _]policy[ _]violation|ResponsibleAIPolicyViolation",
    r"content (management|filtering) policy|violating our usage polic|content for safety reasons",
    r"\b(bio|cyber)_policy\b|misalignment_policy_violation|moderation_blocked",
    r"requires moderation|input was flagged",
    r"Content Exists Risk|data_inspection_failed|PROHIBITED_CONTENT",
)
_TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit)|(prompt|input) (is )?too long|prompt exceeds max length",
    r"maximum (prompt length|number of tokens|allowed input length|model length)|request[ _]too[ _]large",
    r"reduce the length of the messages|input tokens exceed|max_model_len|max_new_tokens\W+ must be <=",
)
# The model wrote a call that its server could not read, and may do better the next time.
_BAD_GENERATION = _any_of(r"tool_use_failed|output_parse_failed|json_validate_failed")
# llama.cpp reports a chat template's objection as its own fault.
_TEMPLATE_OBJECTS = _any_of(r"roles must alternate|Jinja Exception|role not supported|requires --jinja")

_NUMBER = r"(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})\b"
_OUTPUT_FIELD = r"max_?(?:completion_|output_?)?tokens"
_WINDOW = _any_of(
    rf"(?:context[ _](?:length|window|size)|(?:prompt|input|model) length)(?: is| of)?(?: only)? \(?{_NUMBER}"
    r"(?!\)? (?:tokens\)? )?exceeds)",
    rf"{_NUMBER} maximum(?: context length|(?=\W*(?:\"|'|$)))",
    rf"context limit: \d+ \+ \d+ > {_NUMBER}",
    rf"tokens allowed \(?{_NUMBER}",
    rf"max_model_len=(?:max_total_tokens=)?{_NUMBER}",
    rf"\bn_ctx\W+{_NUMBER}",
    rf"max_new_tokens\W+ must be <= {_NUMBER}",
    rf"configured limit of {_NUMBER}",
    rf"\(TPM\): Limit {_NUMBER}",  # no larger request is ever served
)
_LONGEST_OUTPUT = _any_of(
    rf"at most {_NUMBER} (?:completion|output) tokens",
    rf"{_OUTPUT_FIELD}: \d+ > {_NUMBER}",
    rf"range of {_OUTPUT_FIELD} (?:is|should be) \[1, ?{_NUMBER}",
    rf"{_OUTPUT_FIELD}\W{{0,3}} must be (?:less than or equal to|at most|<=) `?{_NUMBER}",
    rf"{_OUTPUT_FIELD}\W+integer above maximum value\. Expected a value <= {_NUMBER}",
    rf"maximum tokens you requested exceeds the model limit of {_NUMBER}",
)
_OUTPUT_RANGE = re.compile(rf"maxOutputTokens value .{{0,80}}? to {_NUMBER} \(exclusive\)")
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d{1,6}(?:\.\d+)?)s")

# Gemini puts every function under `tools[0]`, and Bedrock counts members from 1.
_TOOL_INDEXES = (
    (re.compile(r"function_?declarations\[(\d{1,4})\]", re.IGNORECASE), 0),
    (re.compile(r"\btools\.(\d{1,4})\.member"), 1),
    (re.compile(r"\btools(?:\[|\.|\W, )(\d{1,4})\b(?![\w.\]]*\.(?:cache_control|strict)\b)"), 0),
)
_TOOL_NAME = re.compile(
    r"(?:(?:schema|parameters) (?:for|of) (?:function|tool)|function name was)\W+([\w-]+)", re.I
)

_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "too_many_requests": 429,
}


def status_failure(status: int, body: object, headers: Mapping[str, str] | None = None) -> ProviderError:
    """The failure that an HTTP status and its body, as text or parsed, amount to."""
    return _failure(status, f"HTTP {status}", body, headers or {})


def event_failure(error: Any) -> ProviderError:
    """An error that arrived inside a stream, after HTTP 200."""
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_TYPE.get(code)
    if code.startswith(("invalid_", "image_", "unsupported_")):
        status = 400
    return _failure(status or _STATUS_OF_TYPE.get(kind, 500), "error in the stream", error, {})


def blame_tool(error: ProviderError, names: Sequence[str]) -> None:
    """Sets `error.tool` if a rejection points at one of `names`, which are in the order they were sent."""
    if error.kind != "rejected":
        return
    text = str(error)
    if (named := _TOOL_NAME.search(text)) and named[1] in names:
        error.tool = named[1]
        return
    for pattern, first in _TOOL_INDEXES:
        if found := pattern.search(text):
            index = int(found[1]) - first
            error.tool = (names[index] or None) if 0 <= index < len(names) else None
            return


def secrets_in(config: ModelConfig, *options: object) -> list[str | None]:
    """The key, and whatever else in a model's settings may be one."""
    words = [word for value in options if isinstance(value, str) for word in value.split()]
    password = urlsplit(config.base_url or "").password
    return [config.api_key, password, *(word for word in words if len(word) >= _SHORTEST_SECRET)]


def loggable(error: ProviderError, secrets: Iterable[str | None]) -> ProviderError:
    """The same failure as one short line, without the keys that a server may have echoed."""
    text = str(error)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
        elif len(secret) >= _SHORTEST_HIDDEN:  # a placeholder such as "none" is also part of other words
            text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", "[hidden]", text)
    line = "".join(char if char.isprintable() else " " for char in text[:_DETAIL_CHARS])
    clean = ProviderError(error.kind, line)
    vars(clean).update(vars(error))
    return clean


def _failure(status: int, prefix: str, body: object, headers: Mapping[str, str]) -> ProviderError:
    try:
        said = _without_echoes(body)
        text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False, default=str)
    except RecursionError:
        text = "an error nested too deeply to read"
    output_tokens = _longest_output(text)
    kind = "too_long" if output_tokens else _kind(status, text)
    if status == 403 and "flagged_input" in str(body):
        kind = "filtered"
    return ProviderError(
        kind,
        f"{prefix}: {text}",
        retry_after=_retry_after(headers, text),
        context_tokens=_number(_WINDOW, text) if kind == "too_long" else None,
        output_tokens=output_tokens,
    )


def _without_echoes(value: object) -> object:
    """Also parses JSON held in strings, which is how gateways pass on a vendor's error."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        return {name: _without_echoes(each) for name, each in value.items() if name not in _ECHOES}
    return [_without_echoes(each) for each in value] if isinstance(value, list) else value


def _kind(status: int, text: str) -> Failure:
    # A complaint about a tool quotes its parameters' names, which can be any of the words below.
    if status in (400, 422) and (
        _TOOL_NAME.search(text) or any(each.search(text) for each, _ in _TOOL_INDEXES)
    ):
        return "rejected"
    if status in (401, 402) or _NO_CREDIT.search(text):
        return "credentials"
    if _BAD_GENERATION.search(text):
        return "unavailable"
    if _FILTERED.search(text):
        return "filtered"
    if status == 413 or _TOO_LONG.search(text):
        return "too_long"
    if status == 403:
        return "credentials"
    if status == 429:
        return "rate_limited"
    passing = status >= 500 or status in (408, 409, 424, 498)  # a provider behind a gateway; Groq's capacity
    return "unavailable" if passing and not _TEMPLATE_OBJECTS.search(text) else "rejected"


def _longest_output(text: str) -> int | None:
    above = _number(_OUTPUT_RANGE, text)
    return above - 1 if above else _number(_LONGEST_OUTPUT, text)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return (int(next(filter(None, found.groups())).replace(",", "")) or None) if found else None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    if (date := parse_http_date_safe(headers.get("retry-after", ""))) is not None:
        return max(date - time.time(), 0)
    return float(delay[1]) if (delay := _RETRY_DELAY.search(text)) else None
