"""Endpoints that a client uses before it has a conversation."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import HttpHeaders
from django.middleware.csrf import get_token
from django.utils.crypto import salted_hmac
from rest_framework.request import Request

from .. import engine
from ..compat import django_request
from ..errors import BadInput, MasheevError, NotAuthenticated, NotFound
from ..models import Session
from ..protocol.http import CsrfToken, OpenedSession, OpenSession, SessionTools
from . import origins
from .base import Endpoint, SessionEndpoint, bearer_token
from .callers import identify, login_has_changed
from .responses import TOKEN_HEADER, json_response

_APPEARANCE_CACHING = "public, no-cache"  # a new name, or a need for consent, holds from the next page on


class CsrfView(Endpoint):
    saves_django_session = True  # which holds the token under CSRF_USE_SESSIONS

    def get(self, request: Request) -> HttpResponse:
        name = HttpHeaders.parse_header_name(settings.CSRF_HEADER_NAME) or ""
        header = "X-CSRFToken" if name == "X-Csrftoken" else name
        # Another origin is never identified by cookie, so it has no use for the token and must not read it.
        token = "" if self.foreign_origin else get_token(django_request(request))
        return json_response(CsrfToken(token=token, header_name=header))


class AppearanceView(Endpoint):
    def get(self, request: Request, slug: str) -> HttpResponse:
        response = json_response(engine.appearance(engine.run_command(engine.find_inbox, slug)))
        response["Cache-Control"] = _APPEARANCE_CACHING
        return response


class SessionsView(Endpoint):
    saves_django_session = True

    def post(self, request: Request) -> HttpResponse:
        asked = self.body(OpenSession)
        foreign = self.foreign_origin is not None
        caller = identify(
            django_request(request), foreign=foreign, language=asked.language, zone=asked.time_zone
        )
        if asked.inbox_id is not None:
            inbox = engine.run_command(engine.find_inbox, asked.inbox_id)
        elif caller.api_key:
            inbox = caller.api_key.inbox
        else:
            raise BadInput("invalid_request", "inboxId: Field required")
        origins.check_origin(inbox, self.foreign_origin)
        with self.on_behalf_of(engine.payer_of_caller(caller)):
            session, token = engine.run_command(
                engine.open_session,
                inbox,
                caller,
                tools=asked.tools,
                instructions=asked.instructions,
                signed_instructions=asked.signed_instructions,
                previous_token=asked.previous_token,
                page_origin=_page_origin(request) if asked.page_tools else "",
            )
            if not (foreign or caller.api_key or caller.django_session_key):
                _start_django_session(django_request(request), session)
        opened = OpenedSession(
            token=token,
            expires_at=session.expires_at,
            inbox=engine.appearance(inbox),
            visitor_id=_visitor_id(session),
            id=session.pk if session.ends_with_login else None,
            signed_in=caller.user is not None,
            exchange_cookies=(not (foreign or caller.api_key) and engine.has_view_tools()) or None,
        )
        return json_response(opened, 201)


def _page_origin(request: Request) -> str:
    """The header has been checked, and knows the scheme even behind a proxy that does not pass it on."""
    origin: str = request.META.get("HTTP_ORIGIN") or f"{request.scheme}://{request.get_host()}"
    return origin[:300]


def _visitor_id(session: Session) -> str:
    visitor = session.visitor + session.context_key
    return salted_hmac("masheev.visitor", visitor, algorithm="sha256").hexdigest()[:32]


def _start_django_session(request: HttpRequest, session: Session) -> None:
    """Now, because a socket cannot set the cookie when a tool first needs it."""
    store = getattr(request, "session", None)
    if store is None or store.session_key is not None:
        return
    engine.run_command(engine.create_django_session, session, store)
    save = store.save

    def save_if_needed(*args: Any, **kwargs: Any) -> None:
        """The middleware saves it once more. That write queues with ours, or on SQLite it may starve."""
        if store.session_key is None or store.keys():
            engine.run_command(engine.save_in_write_queue, save, *args, **kwargs)

    store.save = save_if_needed


class CurrentSessionView(SessionEndpoint):
    """Lets an open page find out that its visitor has changed, and how."""

    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        try:
            super().initial(request, *args, **kwargs)
        except NotAuthenticated:
            if engine.run_command(engine.was_signed_out, bearer_token(request) or ""):
                raise NotAuthenticated("signed_out", "This session's user has signed out.") from None
            raise

    def get(self, request: Request) -> HttpResponse:
        # Only a page of the site's own is sure to send the browser's cookies.
        has_cookies = TOKEN_HEADER in request.META and not self.foreign_origin
        if has_cookies and login_has_changed(django_request(request), self.session):
            raise NotAuthenticated("session_ended", "The browser's login has changed. Open a new session.")
        return HttpResponse(status=204)


class NotSignedOutView(Endpoint):
    def get(self, request: Request, session_id: UUID) -> HttpResponse:
        engine.run_command(engine.check_not_signed_out, session_id)
        return HttpResponse(status=204)


class SessionToolsView(SessionEndpoint):
    def put(self, request: Request) -> HttpResponse:
        asked = self.body(SessionTools)
        self.call(engine.update_tools, asked.tools)
        return json_response(asked)


class SocketView(Endpoint):
    """Gives the socket its URL. Only a request that did not become a WebSocket arrives here."""

    def get(self, request: Request) -> HttpResponse:
        refusal = MasheevError("upgrade_required", "This is a WebSocket. It needs with_masheev in asgi.py.")
        refusal.status = 426
        raise refusal


class UnknownPathView(Endpoint):
    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        if request.method != "OPTIONS":
            raise NotFound(
                "not_found", "There is nothing at this path. Paths end in a slash, and ids are UUIDs."
            )
