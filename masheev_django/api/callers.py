"""Works out who is asking for a session."""

import copy
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from django.contrib.auth import SESSION_KEY, get_user_model
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.urls import get_script_prefix
from django.utils import timezone, translation
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import APIException, PermissionDenied
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from .. import engine
from ..compat import unwrap_lazy
from ..conf import config
from ..errors import Forbidden, NotAuthenticated
from ..models import ApiKey, Session
from ..models.session import session_store
from ..tools import API_KEY, Visit
from .base import bearer_token

logger = logging.getLogger("masheev.api")

_TOKEN_TRUSTED_FOR = timedelta(minutes=15)


def identify(
    request: HttpRequest, *, foreign: bool, language: str | None = None, zone: str | None = None
) -> engine.Caller:
    token = bearer_token(request)
    is_key = token is not None and token.startswith(ApiKey.PREFIX)
    request = _without_cookies(request) if foreign or is_key else copy.copy(request)
    key, auth, authenticator = None, None, ""
    if token and is_key:
        key = engine.run_command(engine.find_api_key, token)
        user, authenticator = key.user, API_KEY
    else:
        user, auth, authenticator = _authenticate(request)
        if user is None and token is not None:
            raise NotAuthenticated("bad_credentials", "These credentials are wrong or have expired.")

    request.user, request.auth = user or AnonymousUser(), auth  # type: ignore[attr-defined]
    visit = Visit(
        host=request.get_host(),
        secure=request.is_secure(),
        script_name=get_script_prefix(),
        address=client_address(request),
        language=_language(language),
        time_zone=_time_zone(zone),
        authenticator=authenticator,
    )
    caller = engine.Caller(visit, user, key, _context(request), credentials_expire_at=_expiry(auth))
    if (session := getattr(request, "session", None)) is not None:
        signed_in_as = session.get(SESSION_KEY)
        caller.ends_with_login = user is not None and signed_in_as == user._meta.pk.value_to_string(user)
        # Never the Django session of somebody whom these credentials do not name.
        if signed_in_as is None or caller.ends_with_login:
            caller.django_session_key = session.session_key or ""
    return caller


def page_caller(request: HttpRequest, user: Any, zone: str | None) -> engine.Caller:
    """Describes whoever loads a page of ours, as `user` or else as a guest."""
    visit = Visit(address=client_address(request), language=_language(None), time_zone=_time_zone(zone))
    if user is None:
        return engine.Caller(visit)
    return engine.Caller(visit, unwrap_lazy(user), context=_context(request))


def login_has_changed(request: HttpRequest, session: Session) -> bool:
    """Tells whether the browser has lost the login that opened a session, or has one that its guest lacks."""
    if (user := session.user) is not None:
        signed_in_as = request.session.get(SESSION_KEY) if session.ends_with_login else None
        return session.ends_with_login and signed_in_as != user._meta.pk.value_to_string(user)
    by_cookie = any(isinstance(cls(), SessionAuthentication) for cls in config().authentication_classes)
    return by_cookie and hasattr(request, "user") and request.user.is_authenticated


def _without_cookies(request: HttpRequest) -> HttpRequest:
    bare = copy.copy(request)
    bare.META = {name: value for name, value in request.META.items() if name != "HTTP_COOKIE"}
    vars(bare).pop("headers", None)
    bare.COOKIES, bare.user, bare.session = {}, AnonymousUser(), session_store()
    return bare


class _NoBody(BaseParser):
    """The CSRF check looks into the body, which we have read already and which holds no token."""

    media_type = "*/*"

    def parse(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}


def _authenticate(request: HttpRequest) -> tuple[Any, Any, str]:
    authenticators = [cls() for cls in config().authentication_classes]
    drf_request = Request(request, [_NoBody()], authenticators, DefaultContentNegotiation())
    try:
        authenticator = drf_request.successful_authenticator
    except PermissionDenied as error:
        raise Forbidden("csrf_failed", f"{error.detail} Send the header that GET api/csrf/ names.") from None
    except APIException:
        raise NotAuthenticated("bad_credentials", "These credentials are wrong or have expired.") from None
    user: Any = drf_request.user
    if authenticator is None or not (user and user.is_authenticated):
        return None, None, ""
    path = f"{type(authenticator).__module__}.{type(authenticator).__qualname__}"
    if not isinstance(user, get_user_model()):
        raise ImproperlyConfigured(
            f"{path} must return a stored user, whose permissions tools can load afresh."
        )
    if not user.is_active:
        raise NotAuthenticated("bad_credentials", "This account is disabled.")
    return unwrap_lazy(user), drf_request.auth, path


def _context(request: HttpRequest) -> dict[str, Any]:
    hook = config().context
    context = hook(request) if hook else {}
    if not isinstance(context, Mapping):
        raise ImproperlyConfigured(f"MASHEEV['CONTEXT'] must return a dict, not {type(context).__name__}.")
    return dict(context)


def _expiry(auth: Any) -> datetime | None:
    """A session must not outlive the JWT that opened it, nor for long a token that may be deleted."""
    with suppress(TypeError, KeyError, ValueError, OverflowError):
        return datetime.fromtimestamp(auth["exp"], UTC)
    return None if auth is None else timezone.now() + _TOKEN_TRUSTED_FOR


def _language(asked: str | None) -> str:
    with suppress(LookupError):
        return translation.get_supported_language_variant((asked or "").lower())
    return translation.get_language() or ""


def _time_zone(asked: str | None) -> str:
    """A zone that the site activated for this visitor outranks the browser's."""
    active = timezone.get_current_timezone_name()
    return asked if asked and active == timezone.get_default_timezone_name() else active


def client_address(request: HttpRequest) -> str:
    address: str = request.META.get("REMOTE_ADDR", "")
    forwarded = [
        hop.strip() for hop in request.META.get("HTTP_X_FORWARDED_FOR", "").split(",") if hop.strip()
    ]
    if not forwarded:
        return address
    if hops := config().trusted_proxies:
        return str(forwarded[-min(hops, len(forwarded))][:64])
    _warn_of_proxy()
    return address


@cache
def _warn_of_proxy() -> None:
    logger.warning(
        "A request came with X-Forwarded-For, but MASHEEV['TRUSTED_PROXIES'] is 0, so all anonymous visitors "
        "share the proxy's address and its limits. Set it to the number of proxies in front of this site."
    )
