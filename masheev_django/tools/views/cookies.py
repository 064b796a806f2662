"""Carries cookies between the requests that one call of a view tool makes."""

from http.cookies import Morsel

from django.conf import settings
from django.http import HttpResponseBase
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from ..context import ToolContext


class CallCookies:
    """Gives each request of a call its cookies, and takes those that each response sets.

    The login and CSRF cookies are never among them.
    """

    def __init__(self, ctx: ToolContext) -> None:
        self._ctx = ctx
        self._set: dict[str, Morsel[str]] = {}

    def pairs(self, path: str) -> list[str]:
        """Returns `name=value` for each cookie that a browser would send to this path."""
        sent = (
            each for each in self._set.values() if path.startswith(each["path"]) and not _is_deleted(each)
        )
        return [f"{each.key}={each.coded_value}" for each in sent]

    def take(self, response: HttpResponseBase) -> None:
        credentials = settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME
        self._set |= {name: each for name, each in response.cookies.items() if name not in credentials}


def _is_deleted(cookie: "Morsel[str]") -> bool:
    if cookie["max-age"] != "":
        return int(cookie["max-age"]) <= 0
    expires = parse_http_date_safe(cookie["expires"])
    return expires is not None and expires <= timezone.now().timestamp()
