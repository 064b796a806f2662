"""Lets the cookie endpoint be reached under any path, since a browser shows a cookie only under its own."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from django.conf import settings
from django.urls import NoReverseMatch, get_script_prefix, reverse
from django.utils import translation

from .. import compat, engine
from ..tools import PLACE_SUFFIX


def route_cookie_exchange(**started: Any) -> None:
    """Receives `request_started`, since no URL pattern of ours can stand under the site's own paths.

    The request passes the site's middleware as any other to that endpoint, and can be sent nowhere else.
    """
    method, path = compat.starting_request(started)
    if method == "POST" and path.endswith(PLACE_SUFFIX) and engine.has_view_tools():
        with suppress(NoReverseMatch), translation.override(settings.LANGUAGE_CODE):
            ours = unquote(reverse("masheev:session-cookies", settings.ROOT_URLCONF))
            compat.reroute_starting_request(started, ours, ours[len(get_script_prefix()) - 1 :])
