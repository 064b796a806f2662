"""What every endpoint shares. None of the host's DRF defaults apply here."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.utils import translation
from django.utils.cache import patch_vary_headers
from rest_framework import exceptions
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from .. import engine
from ..compat import django_request, leave_session_unsaved
from ..conf import limits
from ..errors import BadInput, MasheevError, NotAuthenticated, TooLarge
from ..models import Session
from ..protocol.reading import check_size, read_json, validated
from . import origins
from .deferred import defer_response
from .responses import REFUSALS, TOKEN_HEADER, refusal_response

T = TypeVar("T")


def bearer_token(request: HttpRequest | Request) -> str | None:
    """Reads X-Masheev-Token if it is there, since a sign-in proxy may need Authorization for itself."""
    if (own := request.META.get(TOKEN_HEADER)) is not None:
        return None if own == "none" else str(own)
    scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _AlwaysJson(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Endpoint(APIView):
    authentication_classes = ()
    permission_classes = ()
    throttle_classes = ()
    parser_classes = ()
    renderer_classes = (JSONRenderer,)
    content_negotiation_class = _AlwaysJson
    versioning_class = None
    schema = None  # keeps these paths out of the host's own OpenAPI schema
    saves_django_session = False

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        return engine.non_atomic(super().as_view(**initkwargs))

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        engine.note_own_request()
        return super().dispatch(request, *args, **kwargs)

    def on_behalf_of(self, payer: engine.Payer) -> AbstractContextManager[None]:
        """Under WSGI nothing is held back, since a waiting request keeps a thread from the site."""
        return engine.on_behalf_of(payer._replace(may_wait=hasattr(self.request, "scope")))

    def perform_authentication(self, request: Request) -> None:
        """DRF would overwrite `request.user` here, which opening a session still needs."""

    @cached_property
    def foreign_origin(self) -> str | None:
        request = self.request
        return origins.foreign_origin(
            request.META.get("HTTP_ORIGIN"), request.get_host(), secure=request.is_secure()
        )

    def content_length(self) -> int:
        length = self.request.META.get("CONTENT_LENGTH") or "0"
        if not (str(length).isdecimal() and len(str(length)) < 20):
            raise BadInput("invalid_request", "Content-Length is not a number.")
        return int(length)

    def json_body(self) -> Any:
        request = django_request(self.request)
        check_size(self.content_length())
        try:
            return read_json(request.body or b"{}")
        except RequestDataTooBig as error:
            raise TooLarge("too_large", error) from None

    def body(self, shape: type[T]) -> T:
        return validated(shape, self.json_body())

    def query(self, shape: type[T]) -> T:
        return validated(shape, {key: value for key, value in self.request.GET.items() if value})

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return HttpResponse(status=204)

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, Http404 | PermissionDenied):  # from the site's hooks, as for an unknown tenant
            exc = exceptions.NotFound() if isinstance(exc, Http404) else exceptions.PermissionDenied()
        if isinstance(exc, exceptions.APIException):
            refusal = MasheevError(
                exc.default_code, exc.detail if isinstance(exc.detail, str) else exc.default_detail
            )
            refusal.status = exc.status_code
            exc = refusal
        if not isinstance(exc, REFUSALS):
            raise exc
        return refusal_response(exc, self.request)

    def finalize_response(
        self, request: Request, response: HttpResponseBase, *args: Any, **kwargs: Any
    ) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)  # type: ignore[arg-type]
        if not self.saves_django_session:
            # A poll must not keep a login alive, nor save a session that a tool has changed meanwhile.
            leave_session_unsaved(django_request(request))
        response.headers.setdefault("Cache-Control", "no-store")
        patch_vary_headers(response, ["Origin"])
        if (origin := self.foreign_origin) and self._may_read_answers(origin):
            asked = request.META.get("HTTP_ACCESS_CONTROL_REQUEST_HEADERS", "")
            origins.add_cors_headers(response, origin, asked if request.method == "OPTIONS" else None)
        return response

    def _may_read_answers(self, origin: str) -> bool:
        """A preflight names no inbox, and refusals must be readable. A request checks its own inbox."""
        try:
            return engine.run_command(origins.any_inbox_allows, origin)
        except REFUSALS:
            return False


class VisitorEndpoint(Endpoint):
    """For requests that are made in a session, which a subclass finds."""

    session: Session

    def call(self, job: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Calls an engine function as this session."""
        with self.as_visitor():
            return engine.run_command(job, self.session, *args, **kwargs)

    def as_visitor(self) -> AbstractContextManager[None]:
        return self.on_behalf_of(engine.payer_of(self.session))

    def defer(self, answer: Callable[[], Awaitable[HttpResponse]], status: int = 200) -> HttpResponse:
        """Answers as `defer_response` does, as this session."""

        async def as_visitor() -> HttpResponse:
            with self.as_visitor():
                return await answer()

        return defer_response(self.request, as_visitor, status)

    def answering_body(self, shape: type[T], conversation_id: UUID | None = None) -> T:
        """Reads a body that may answer a call. If it is too large, the call ends and does not wait."""
        try:
            return self.body(shape)
        except TooLarge:
            # Without a conversation, only an id in the body can say which call was meant.
            start = None if conversation_id else django_request(self.request).read(limits().body_bytes or 0)
            self.call(engine.abandon_unread_answers, conversation_id, start)
            raise


class SessionEndpoint(VisitorEndpoint):
    """For requests that carry a session's token."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method == "OPTIONS":
            return
        if not (token := bearer_token(request)):
            raise NotAuthenticated("no_token", "Send a session's token as 'Authorization: Bearer TOKEN'.")
        self.session = engine.run_command(engine.authenticate, token)
        origins.check_origin(self.session.inbox, self.foreign_origin)

    def handle_exception(self, exc: Exception) -> Any:
        language = self.session.visit.get("language") if hasattr(self, "session") else None
        with translation.override(language or translation.get_language()):
            return super().handle_exception(exc)
