"""Lets the cookie endpoint be reached under any path, since a browser shows a cookie only under its own.

Such an address ends in the endpoint's own path, because only a request that got there knows it: middleware
may choose the language, the URLconf or a prefix. That is signed, so a request can be sent nowhere else.
"""

from contextlib import suppress
from typing import Any

from django.core.signing import BadSignature, Signer
from django.http import HttpRequest

from .. import compat
from ..tools import PLACE_SUFFIX


def addresses_of(places: list[str], request: HttpRequest) -> list[str]:
    """Returns an address at each place that leads where this request went."""
    way_back = _signer().sign_object(compat.path_from_server(request))
    return [f"{place}{way_back}/" for place in places]


def place_of(address: str) -> str:
    return address.rpartition(PLACE_SUFFIX)[0] + PLACE_SUFFIX


def route_cookie_exchange(**started: Any) -> None:
    """Receives `request_started`, since no URL pattern of ours can stand under the site's own paths.

    The request then passes the site's middleware as any other to that endpoint.
    """
    method, path = compat.starting_request(started)
    if method == "POST" and PLACE_SUFFIX in path:
        with suppress(BadSignature):
            way_back = path.rpartition(PLACE_SUFFIX)[2].removesuffix("/")
            compat.reroute_starting_request(started, _signer().unsign_object(way_back))


def _signer() -> Signer:
    return Signer(salt="masheev.cookie-routing")
