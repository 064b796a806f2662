"""Sorts what a model server says when it fails into the kinds that the engine acts on."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from django.utils.http import parse_http_date_safe

from ..conf import ModelConfig
from .base import Failure, ProviderError

_DETAIL_CHARS = 1000
_SHORTEST_SECRET = 8

# Servers agree on no code for these two, and send them under 400, 403, 413, 429 and 500 alike.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|maximum (prompt length|number of tokens)"
    r"|request[ _]too[ _]large",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credits)|billing_(error|hard_limit|not_active)|credit balance"
    r"|api key not valid",
    re.IGNORECASE,
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def status_failure(status: int, body: object, headers: Mapping[str, str] | None = None) -> ProviderError:
    text = str(body)
    return ProviderError(
        _kind(status, text), f"HTTP {status}: {text}", retry_after=_retry_after(headers or {})
    )


def event_failure(error: Any) -> ProviderError:
    """An error that arrived inside a stream, after HTTP 200."""
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_TYPE.get(code)
    status = status or _STATUS_OF_TYPE.get(kind, 500)
    return ProviderError(_kind(status, str(error)), f"error in the stream: {error}")


def secrets_in(config: ModelConfig, *options: object) -> list[str | None]:
    """The key, and whatever else in a model's settings may be one."""
    words = [word for value in options if isinstance(value, str) for word in value.split()]
    password = urlsplit(config.base_url or "").password
    return [config.api_key, password, *(word for word in words if len(word) >= _SHORTEST_SECRET)]


def loggable(error: ProviderError, secrets: Iterable[str | None]) -> ProviderError:
    """The same failure as one short line, without the keys that a server may have echoed."""
    text = str(error)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    line = "".join(char if char.isprintable() else " " for char in text[:_DETAIL_CHARS])
    clean = ProviderError(error.kind, line)
    vars(clean).update(vars(error))
    return clean


def _kind(status: int, text: str) -> Failure:
    if status in (401, 402) or _NO_CREDIT.search(text):
        return "credentials"
    if status == 413 or _TOO_LONG.search(text):
        return "too_long"
    if status == 403:
        return "credentials"
    if status == 429:
        return "rate_limited"
    return "unavailable" if status >= 500 or status in (408, 409) else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    date = parse_http_date_safe(headers.get("retry-after", ""))
    return None if date is None else max(date - time.time(), 0)
