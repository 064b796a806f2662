"""The endpoint through which a page's cookies reach view tools, and theirs reach the page's browser."""

import math
import time

from django.conf import settings
from django.http import HttpResponse
from django.urls import get_script_prefix
from django.utils.encoding import escape_uri_path
from rest_framework.request import Request

from .. import engine
from ..errors import Forbidden
from ..protocol.http import CookiesExchanged, ExchangeCookies
from ..tools import RECEIPT_COOKIE, Cookie, Delivery, Jar, is_shared_with_views
from .base import SessionEndpoint
from .responses import json_response


class CookiesView(SessionEndpoint):
    """Cookies travel only in the Cookie and Set-Cookie headers, which scripts can neither read nor write."""

    def post(self, request: Request) -> HttpResponse:
        if self.foreign_origin is not None:
            raise Forbidden("origin_not_allowed", "Only the site's own pages exchange cookies.")
        asked, sent = self.body(ExchangeCookies), request.COOKIES
        # Under ASGI, `request.path` lacks a prefix that a proxy has taken off.
        path = asked.path or escape_uri_path(get_script_prefix().rstrip("/") + request.path_info)
        receipt = sent.get(RECEIPT_COOKIE, "")
        shown = {name: value for name, value in sent.items() if is_shared_with_views(name)}

        def exchange(jar: Jar) -> Delivery:
            if asked.path:
                return jar.exchange_at(path, None if asked.unreachable else shown, receipt)
            return jar.exchange(shown, path, receipt)

        delivery = self.call(engine.exchange_cookies, sent.get(settings.SESSION_COOKIE_NAME, ""), exchange)
        response = json_response(CookiesExchanged(paths=delivery.places))
        for cookie in delivery.cookies:
            _set_cookie(response, cookie)
        if delivery.receipt:
            secure = request.is_secure()
            response.set_cookie(
                RECEIPT_COOKIE, delivery.receipt, path=path, secure=secure, httponly=True, samesite="Strict"
            )
        return response


def _set_cookie(response: HttpResponse, cookie: Cookie) -> None:
    value = cookie.live_value
    seconds = None if cookie.expires is None else math.ceil(cookie.expires - time.time())
    one = HttpResponse()
    one.set_cookie(cookie.name, value or "", max_age=0 if value is None else seconds, path=cookie.path)
    one.cookies[cookie.name].update(cookie.attributes)  # type: ignore[arg-type]
    # Django files cookies by name, but two may share a name and differ in path.
    same_name = response.cookies.get(cookie.name)
    key = f"{cookie.name} {cookie.path}" if same_name and same_name["path"] != cookie.path else cookie.name
    response.cookies[key] = one.cookies[cookie.name]
