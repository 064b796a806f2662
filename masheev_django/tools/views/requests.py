"""Sends a call's requests through the project's middleware, in this thread."""

from collections.abc import Callable, Sized
from copy import copy, deepcopy
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache
from io import BytesIO
from typing import Any, cast

from django.conf import settings
from django.contrib.messages import get_messages
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponseBase
from django.http.request import validate_host
from django.urls import ResolverMatch, get_script_prefix, get_urlconf, set_urlconf
from django.utils import timezone, translation
from django.utils.crypto import get_random_string

from ... import compat
from ..context import ToolContext
from .cookies import CallCookies
from .identity import accepting_tokens, django_user, token_authenticators
from .inputs.drf import is_drf
from .routes import Target


@dataclass(slots=True)
class ViewCall:
    """What the handler and the authenticators need to know about a tool's request."""

    ctx: ToolContext
    cookies: CallCookies
    target: Target
    token_authenticators: list[type] = field(default_factory=list)
    zone: tzinfo = field(default_factory=timezone.get_current_timezone)
    reached_view: bool = False
    renews_session: bool = False  # as logging in does
    earlier_messages: int = 0  # how many were waiting for the visitor before the view ran


class ToolRequest(compat.UncachedRequestMixin, WSGIRequest):
    """A request that is made in the visitor's name, with a copy of their session.

    It lacks the visitor's real headers, so their page would be cached under a key that others share.
    """

    def __init__(self, call: ViewCall, method: str, query: str, body: bytes, headers: dict[str, str]) -> None:
        ctx, path = call.ctx, call.target.path
        self.masheev_call = call
        self._visitor_session = _unsaved_copy(call)
        # Pages that vary by cookie must not be read from a cache as if there were none.
        cookie = f"{settings.SESSION_COOKIE_NAME}={ctx.session.session_key or get_random_string(32)}"
        secure = ctx.visit.secure or not ctx.visit.host
        host = ctx.visit.host or _any_allowed_host()
        environ = {
            "REQUEST_METHOD": method,
            "SCRIPT_NAME": _wsgi_text(get_script_prefix().rstrip("/")),
            "PATH_INFO": _wsgi_text(path),
            "QUERY_STRING": query,
            "CONTENT_TYPE": "",
            "CONTENT_LENGTH": str(len(body)),
            "SERVER_NAME": host,
            "SERVER_PORT": "443" if secure else "80",
            "SERVER_PROTOCOL": "HTTP/1.1",
            "REMOTE_ADDR": ctx.visit.address,
            "HTTP_HOST": host,
            "HTTP_ACCEPT": "application/json, */*;q=0.8",
            "HTTP_ACCEPT_LANGUAGE": translation.get_language() or "",
            "HTTP_COOKIE": "; ".join([*call.cookies.pairs(get_script_prefix().rstrip("/") + path), cookie]),
            "HTTP_USER_AGENT": "masheev-django",
            "wsgi.input": BytesIO(body),
            "wsgi.url_scheme": "https" if secure else "http",
        }
        super().__init__(environ | headers)
        self.COOKIES = call.cookies.watched(self.COOKIES, method)
        compat.exempt_from_csrf(self)  # no browser sent it, so no other site can have forged it
        if (user := django_user(ctx)) is not None:
            compat.preset_user(self, user)

    @property
    def session(self) -> Any:
        return self._visitor_session

    @session.setter
    def session(self, value: Any) -> None:
        """Ignores the session that the session middleware assigns."""


def send(
    ctx: ToolContext,
    cookies: CallCookies,
    target: Target,
    method: str,
    query: str,
    body: str,
    headers: dict[str, str],
) -> tuple[ToolRequest, HttpResponseBase]:
    """Sends a request, and returns it with the response, which needs `compat.close_response`.

    `headers` are named as in `request.META`. The visitor's session and cookies stay as they were.
    """
    call = ViewCall(ctx, cookies, target, token_authenticators(ctx))
    request = ToolRequest(call, method, query, body.encode(), headers)
    urlconf = get_urlconf()
    try:
        with translation.override(translation.get_language()), timezone.override(call.zone):
            return request, _handler()(request)
    finally:
        set_urlconf(urlconf)


def keep_changes(request: ToolRequest, response: HttpResponseBase) -> None:
    """Gives the visitor what a request changed in their session and cookies, unless it crashed.

    A login is not kept either: it is safe only under a new key, and the browser cannot be given one.
    """
    call = request.masheev_call
    if response.status_code < 500 and not call.renews_session:
        call.cookies.take(response)
        changed = dict(request.session.items())
        call.ctx.session.clear()
        call.ctx.session.update(changed)


def _before_view(request: ToolRequest, match: ResolverMatch) -> None:
    call = request.masheev_call
    route = call.target.route
    if route and not route.is_match(match, call.target.kwargs):  # middleware changed the path or the URLconf
        raise Http404
    if call.token_authenticators and is_drf(match.func):
        match.func = accepting_tokens(match.func) or match.func
    # A site's middleware resets the zone for a visitor who has chosen none.
    if timezone.get_current_timezone_name() == timezone.get_default_timezone_name():
        timezone.activate(call.zone)
    call.reached_view = True
    call.earlier_messages = len(cast(Sized, get_messages(request)))  # counting does not mark them as read


@cache
def _handler() -> Callable[[HttpRequest], HttpResponseBase]:
    return compat.build_request_handler(_before_view)


@receiver(setting_changed)
def _reload(**kwargs: Any) -> None:
    _handler.cache_clear()  # middleware reads its settings once


def _unsaved_copy(call: ViewCall) -> Any:
    """Copies a session so that the middleware cannot save it, and undo other requests' changes."""

    async def asave(must_create: bool = False) -> None:
        pass

    def cycle_key() -> None:
        call.renews_session = True  # the real one would delete the visitor's session

    async def acycle_key() -> None:
        cycle_key()

    session: Any = call.ctx.session
    values = deepcopy(dict(session.items()))
    unsaved = copy(session)
    unsaved.clear()
    unsaved.update(values)
    unsaved.save, unsaved.asave = lambda must_create=False: None, asave
    unsaved.cycle_key, unsaved.acycle_key = cycle_key, acycle_key
    return unsaved


def _any_allowed_host() -> str:
    allowed = settings.ALLOWED_HOSTS
    local = (host for host in ("testserver", "localhost") if validate_host(host, allowed))
    host = next(local, allowed[0].lstrip(".") if allowed else "localhost")
    return f"www.{host}" if settings.PREPEND_WWW and not host.startswith("www.") else host


def _wsgi_text(text: str) -> str:
    return text.encode().decode("latin-1")
