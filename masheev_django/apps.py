from typing import Any

from django.apps import AppConfig
from django.apps import apps as global_apps
from django.contrib.auth import get_user_model
from django.contrib.auth.signals import user_logged_out
from django.core import checks
from django.core.signals import request_finished, request_started
from django.db import router
from django.db.backends.signals import connection_created
from django.db.models.signals import post_delete, post_migrate, post_save, pre_delete
from django.utils.translation import gettext_lazy as _


class MasheevConfig(AppConfig):
    name = "masheev_django"
    label = "masheev"
    verbose_name = _("Assistant")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import engine, notifications, word_index  # noqa: F401 (importing it connects its receivers)
        from .api.cookie_routing import route_cookie_exchange
        from .checks import check_deployment, check_install
        from .desk import visitor_mail  # noqa: F401 (the same)
        from .tools import registry

        checks.register(check_install)
        checks.register(check_deployment, deploy=True)
        post_migrate.connect(word_index.restore_after_migrating, sender=self)
        post_migrate.connect(_make_first_inbox, sender=self)
        request_started.connect(engine.start_with_request)
        request_started.connect(route_cookie_exchange)
        request_started.connect(engine.on_request_started)
        request_finished.connect(engine.on_request_finished)
        connection_created.connect(engine.protect_site_transactions)
        user_logged_out.connect(engine.end_at_logout)
        user_logged_out.connect(engine.forget_cookies_at_logout)
        post_save.connect(engine.on_key_saved, sender="masheev.ApiKey")
        pre_delete.connect(engine.on_key_deleted, sender="masheev.ApiKey")
        post_save.connect(engine.on_inbox_saved, sender="masheev.Inbox")
        for signal in (post_save, post_delete):
            signal.connect(engine.on_article_changed, sender="masheev.Article")
            signal.connect(engine.on_pages_changed, sender="masheev.PageSource")
        for model in global_apps.get_models():
            if issubclass(model, get_user_model()):  # a proxy or a child sends signals under its own name
                post_save.connect(engine.on_user_saved, sender=model)
                pre_delete.connect(engine.on_user_deleted, sender=model)
        registry.discover()


def _make_first_inbox(*, using: str, apps: Any = global_apps, **kwargs: Any) -> None:
    """Also after a flush, so that tests find it."""
    try:
        inbox = apps.get_model("masheev", "Inbox")
    except LookupError:  # migrated back to zero
        return
    if router.allow_migrate_model(using, inbox) and not inbox.objects.using(using).exists():
        inbox.objects.using(using).create(slug="default")
