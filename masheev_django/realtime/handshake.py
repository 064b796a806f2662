"""Reads a socket's handshake the way that Django reads a request."""

from io import BytesIO
from typing import Any

from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest

from ..api.origins import foreign_origin
from ..errors import BadInput


def foreign_origin_of(scope: Any) -> str | None:
    scheme = "https" if scope.get("scheme") == "wss" else "http"
    request = ASGIRequest({**scope, "method": "GET", "scheme": scheme, "query_string": b""}, BytesIO())
    if (origin := request.META.get("HTTP_ORIGIN")) is None:
        return None
    try:
        return foreign_origin(origin, request.get_host(), secure=request.is_secure())
    except DisallowedHost as error:
        raise BadInput("bad_host", error) from None
