"""The endpoint through which a page's cookies reach view tools, and theirs reach the page's browser."""

import math
import time
from copy import copy
from http.cookies import Morsel, SimpleCookie

from django.conf import settings
from django.http import HttpResponse
from django.urls import get_script_prefix
from django.utils.encoding import escape_uri_path
from rest_framework.request import Request

from .. import engine
from ..compat import django_request
from ..errors import Forbidden
from ..protocol.http import CookiesExchanged, ExchangeCookies
from ..tools import RECEIPT_COOKIE, Cookie, Delivery, Jar, is_shared_with_views
from .base import SessionEndpoint
from .cookie_routing import addresses_of, place_of
from .responses import json_response


class CookiesView(SessionEndpoint):
    """Cookies travel only in the Cookie and Set-Cookie headers, which scripts can neither read nor write."""

    def post(self, request: Request) -> HttpResponse:
        if self.foreign_origin is not None:
            raise Forbidden("origin_not_allowed", "Only the site's own pages exchange cookies.")
        asked, sent = self.body(ExchangeCookies), request.COOKIES
        # Under ASGI, `request.path` lacks a prefix that a proxy has taken off.
        own_path = escape_uri_path(get_script_prefix().rstrip("/") + request.path_info)
        path = place_of(asked.path) if asked.path else own_path
        receipt = sent.get(RECEIPT_COOKIE, "")
        shown = {name: value for name, value in sent.items() if is_shared_with_views(name)}

        def exchange(jar: Jar) -> Delivery:
            if asked.path:
                return jar.exchange_at(path, None if asked.unreachable else shown, receipt)
            return jar.exchange(shown, path, receipt)

        delivery = self.call(engine.exchange_cookies, sent.get(settings.SESSION_COOKIE_NAME, ""), exchange)
        response = json_response(
            CookiesExchanged(paths=addresses_of(delivery.places, django_request(request)))
        )
        response.cookies = _DeliveredCookies([_morsel(cookie) for cookie in delivery.cookies])
        if delivery.receipt:
            secure = request.is_secure()
            response.set_cookie(
                RECEIPT_COOKIE, delivery.receipt, path=path, secure=secure, httponly=True, samesite="Strict"
            )
        return response


class _DeliveredCookies(SimpleCookie):
    """A response's cookies, of which those that views set have the last word.

    Middleware may write back the value that it read from this request, which is the older one.
    """

    def __init__(self, delivered: list["Morsel[str]"]) -> None:
        super().__init__()
        self.update({each.key: copy(each) for each in delivered})
        # Django files cookies by name, but two may share a name and differ in path.
        self._delivered = {(each.key, each["path"]): each for each in delivered}

    def values(self) -> list["Morsel[str]"]:  # type: ignore[override]
        """Django's handlers write a header for each of these."""
        others = {(each.key, each["path"]): each for each in super().values()}
        return list((others | self._delivered).values())


def _morsel(cookie: Cookie) -> "Morsel[str]":
    value = cookie.live_value
    seconds = None if cookie.expires is None else math.ceil(cookie.expires - time.time())
    one = HttpResponse()
    one.set_cookie(cookie.name, value or "", max_age=0 if value is None else seconds, path=cookie.path)
    one.cookies[cookie.name].update(cookie.attributes)  # type: ignore[arg-type]
    return one.cookies[cookie.name]
