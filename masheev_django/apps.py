import logging
from typing import Any

from django.apps import AppConfig
from django.apps import apps as global_apps
from django.contrib.auth.signals import user_logged_out
from django.core import checks
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_started
from django.db import router
from django.db.models.signals import post_migrate

logger = logging.getLogger("masheev.engine")


class MasheevConfig(AppConfig):
    name = "masheev_django"
    label = "masheev"
    verbose_name = "Assistant"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import notifications  # noqa: F401 (importing it connects its receivers)
        from .checks import check_deployment, check_install
        from .tools import registry

        checks.register(check_install)
        checks.register(check_deployment, deploy=True)
        post_migrate.connect(_make_first_inbox, sender=self)
        request_started.connect(_start_serving)
        user_logged_out.connect(_end_sessions)
        registry.discover()


def _make_first_inbox(*, using: str, apps: Any = global_apps, **kwargs: Any) -> None:
    """Also after a flush, so that tests find it."""
    try:
        inbox = apps.get_model("masheev", "Inbox")
    except LookupError:  # migrated back to zero
        return
    if router.allow_migrate_model(using, inbox) and not inbox.objects.using(using).exists():
        inbox.objects.using(using).create(slug="default")


def _start_serving(*, sender: Any, **kwargs: Any) -> None:
    if isinstance(sender, type) and issubclass(sender, WSGIHandler | ASGIHandler):
        from .engine import current, serving

        if current.under_test():  # there, each request does its own work
            return
        if issubclass(sender, ASGIHandler) and not current.is_serving():
            logger.warning(
                "The assistant has no WebSocket, so its pages will poll. In asgi.py, import with_masheev "
                "from masheev_django.asgi, and end with: application = with_masheev(application)"
            )
        serving.start_on_own_thread()


def _end_sessions(*, request: Any, user: Any, **kwargs: Any) -> None:
    from .engine.sessions import end_at_logout

    if user is not None:
        end_at_logout(user, request.session.session_key)
