"""Signs the visitor in to a view, but only where their own credential would have been accepted."""

import logging
from copy import copy
from functools import lru_cache
from typing import Any, NoReturn

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import AnonymousUser
from django.utils.module_loading import import_string
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import PermissionDenied

from ...conf import config
from ..context import API_KEY, IN_PROCESS, ToolContext

logger = logging.getLogger("masheev.tools")


def django_user(ctx: ToolContext) -> Any:
    """Returns the user for the authentication middleware, or None to let it read the session."""
    if not all(map(is_token_class, _authenticators(ctx))):
        return ctx.user
    also_logged_in = ctx.user.is_authenticated and ctx.session.get(SESSION_KEY) == str(ctx.user.pk)
    return None if also_logged_in else AnonymousUser()


def token_authenticators(ctx: ToolContext) -> list[type]:
    """Lists the DRF classes, other than the session's, that would accept this visitor."""
    return list(filter(is_token_class, _authenticators(ctx)))


def is_token_class(authenticator: Any) -> bool:
    """Tells whether a DRF class identifies visitors by something other than Django's session."""
    return not issubclass(authenticator, SessionAuthentication)


def _authenticators(ctx: ToolContext) -> list[Any]:
    if not ctx.user.is_authenticated or not ctx.visit.authenticator:
        return []
    if ctx.visit.authenticator in (API_KEY, IN_PROCESS):
        return [SessionAuthentication, *config().authentication_classes]
    try:
        return [import_string(ctx.visit.authenticator)]
    except ImportError:
        logger.warning("%s cannot be imported, so views see an anonymous user.", ctx.visit.authenticator)
        return []


class _MissingToken:
    """Stands for `request.auth`. Tokens are not kept, so a view that reads one's claims must refuse."""

    def _refuse(self, *args: Any) -> NoReturn:
        raise PermissionDenied("This needs the visitor's token, which the assistant does not have.")

    __getitem__ = __contains__ = __iter__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()


@lru_cache(maxsize=1024)
def accepting_tokens(view: Any) -> Any:
    """Copies a DRF view so that its authenticators accept a tool's visitor; None if it is wrapped.

    DRF's own forced authentication would hide which class signed the visitor in, and permissions such as "a
    session, or a token with this scope" depend on that.
    """

    def get_authenticators(self: Any) -> list[Any]:
        authenticators: list[Any] = view.cls.get_authenticators(self)
        return [_accepting_tool_visitor(each) for each in authenticators]

    names = {"__module__": view.cls.__module__, "__doc__": view.cls.__doc__}
    subclass: Any = type(view.cls.__name__, (view.cls,), names | {"get_authenticators": get_authenticators})
    actions = [dict(view.actions)] if getattr(view, "actions", None) else []
    rebuilt = subclass.as_view(*actions, **view.initkwargs)
    if _decorator_chain(rebuilt) != _decorator_chain(
        view
    ):  # a decorator round it may be a check, and cannot be copied
        return None
    vars(rebuilt).update({key: value for key, value in vars(view).items() if key not in vars(rebuilt)})
    return rebuilt


def _accepting_tool_visitor(authenticator: Any) -> Any:
    real = authenticator.authenticate

    def authenticate(request: Any) -> Any:
        call = request.masheev_call
        return (
            (call.ctx.user, _MissingToken())
            if type(authenticator) in call.token_authenticators
            else real(request)
        )

    accepting = copy(authenticator)
    accepting.authenticate = authenticate
    return accepting


def _decorator_chain(view: Any) -> list[Any]:
    inner = getattr(view, "__wrapped__", None)
    return [getattr(view, "__code__", None), *(_decorator_chain(inner) if inner else ())]
