"""Tells whether a view's decorators, mixins or middleware plainly refuse anonymous visitors."""

from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.mixins import LoginRequiredMixin, PermissionRequiredMixin
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.utils.module_loading import import_string

from .... import compat
from ..routes import Route


def is_guarded(route: Route, method: str) -> bool:
    """Tells whether Django's own means keep anonymous visitors from a view."""
    view_class = route.view_class or object
    if issubclass(view_class, LoginRequiredMixin | PermissionRequiredMixin):
        return True
    if getattr(route.view, "login_required", True) and any(map(_requires_login, settings.MIDDLEWARE)):
        return True
    handlers = [route.view, *(getattr(view_class, name, None) for name in ("dispatch", method.lower()))]
    return any(_refuses_anonymous(test) for handler in handlers for test in compat.user_tests(handler))


def _requires_login(path: str) -> bool:
    return import_string(path) is LoginRequiredMiddleware  # a subclass may let some through


def _refuses_anonymous(test: Any) -> bool:
    try:
        return not test(AnonymousUser())
    except (PermissionDenied, AttributeError):  # the latter from a test that takes a real user for granted
        return True
    except Exception:
        return False
