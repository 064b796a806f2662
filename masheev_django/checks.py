"""System checks. Each says how to fix what it finds."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, router
from django.urls import NoReverseMatch, get_script_prefix, resolve, reverse

from . import engine
from .conf import config
from .documents.sources import declared_sources
from .models import Conversation
from .providers import config_problems, embedder_class
from .tools import registry

_EXAMPLE = 'MASHEEV = {"MODELS": {"default": {"PROVIDER": "openai", "MODEL": "...", "API_KEY": "..."}}}'
_NEEDED_URLS = {"appearance": ["default"], "csrf": [], "sessions": [], "conversations": [], "socket": []}
_REDIS_BLOCKING_READ_SECONDS = 5


def check_install(**kwargs: Any) -> list[CheckMessage]:
    try:
        config()
    except ImproperlyConfigured as error:
        return [Error(str(error), hint=f"The least that works is {_EXAMPLE}", id="masheev.E001")]
    return [*_models(), *_urls(), *_asgi(), *_apps(), *_tools(), *_knowledge(), *_database(), *_redis_layer()]


def check_deployment(**kwargs: Any) -> list[CheckMessage]:
    try:
        config()
    except ImproperlyConfigured:
        return []  # `check_install` reports it
    return list(_deployment())


def _models() -> Iterator[CheckMessage]:
    # Warnings, so that a build or a migration can run where there is no key.
    if not config().models:
        yield Warning(
            "No model is configured, so the assistant cannot answer.", f"Add {_EXAMPLE}", id="masheev.W001"
        )
    for alias, model in config().models.items():
        for problem in config_problems(model):
            yield Warning(f"MASHEEV['MODELS'][{alias!r}] cannot be used.", problem, id="masheev.W002")


def _knowledge() -> Iterator[CheckMessage]:
    if embeddings := config().embeddings:
        for problem in config_problems(embeddings, embedder_class):
            yield Warning("MASHEEV['EMBEDDINGS'] cannot be used.", problem, id="masheev.W002")
    for problem in declared_sources.problems():
        yield Error(problem, id="masheev.E006")


def _urls() -> Iterator[CheckMessage]:
    if not getattr(settings, "ROOT_URLCONF", None):
        return
    hint = 'Put path("masheev/", include("masheev_django.urls")) first in urlpatterns, in your root urls.py.'
    try:
        addresses = [reverse(f"masheev:{name}", args=args) for name, args in _NEEDED_URLS.items()]
    except NoReverseMatch:
        yield Warning("The assistant's URLs are not included.", hint, id="masheev.W003")
        return
    for address in addresses:
        match = resolve(unquote("/" + address.removeprefix(get_script_prefix())))
        if "masheev" not in match.app_names:
            problem = f"{address} never reaches the assistant: the pattern {match.route!r} takes it first."
            yield Warning(problem, hint, id="masheev.W009")
            return


def _asgi() -> Iterator[CheckMessage]:
    """Reads the module without running it, since that would start the application."""
    if not (path := getattr(settings, "ASGI_APPLICATION", None)):
        return
    spec = None
    with suppress(ImportError, ValueError):
        spec = find_spec(path.rpartition(".")[0])
    if spec is None or _wraps_nothing(spec.origin or ""):
        yield Warning(
            f"ASGI_APPLICATION is {path!r}, but the project has no such application to serve.",
            "Make asgi.py from a copy of wsgi.py, with each 'wsgi' changed to 'asgi', and add the "
            "with_masheev lines to its end.",
            id="masheev.W010",
        )


def _wraps_nothing(file: str) -> bool:
    """Tells whether a file has the README's line without first making the application that it wraps."""
    try:
        statements = map(ast.unparse, ast.parse(Path(file).read_bytes()).body)
    except (OSError, SyntaxError, ValueError):
        return False
    first = next((each for each in statements if "application" in each or "import *" in each), "")
    return first == "application = with_masheev(application)"


def _apps() -> Iterator[CheckMessage]:
    if not apps.is_installed("django.contrib.auth"):
        yield Error(
            "The assistant needs Django's users.",
            "Add django.contrib.auth to INSTALLED_APPS.",
            id="masheev.E002",
        )
    if settings.SESSION_ENGINE.endswith("signed_cookies"):
        yield Warning(
            "Sessions are kept in cookies, so a tool's changes to ctx.session cannot be saved.",
            "Use a SESSION_ENGINE that keeps sessions on the server, such as the default one.",
            id="masheev.W004",
        )


def _tools() -> Iterator[CheckMessage]:
    for problem in registry.problems():
        yield Error(problem, id="masheev.E003")
    if (slow := [tool.name for tool in registry.all() if tool.background]) and (
        hint := engine.task_queue_problem()
    ):
        yield Error(f"These tools need a task queue: {', '.join(slow)}.", hint, id="masheev.E004")


def _database() -> Iterator[CheckMessage]:
    vendor = connections[router.db_for_write(Conversation)].vendor
    if vendor not in ("sqlite", "postgresql"):
        hint = "Use PostgreSQL or SQLite: the engine relies on their partial indexes and upserts."
        yield Error(f"The assistant cannot keep its conversations in {vendor}.", hint, id="masheev.E005")


def _redis_layer() -> Iterator[CheckMessage]:
    layer = getattr(settings, "CHANNEL_LAYERS", {}).get("default", {})
    if layer.get("BACKEND") != "channels_redis.core.RedisChannelLayer" or not find_spec("redis"):
        return
    from redis.asyncio import ConnectionPool

    for host in layer.get("CONFIG", {}).get("hosts") or [{}]:
        options: dict[str, Any] = (
            dict(host) if isinstance(host, dict) else {"address": host} if isinstance(host, str) else {}
        )
        if "master_name" in options:
            continue
        # Builds a connection without opening it, to learn the timeout that this redis-py would use.
        address = options.pop("address", None)
        pool = (
            ConnectionPool.from_url(address, **options)
            if isinstance(address, str)
            else ConnectionPool(**options)
        )
        timeout = pool.make_connection().socket_timeout  # type: ignore[no-untyped-call]
        if timeout is not None and timeout <= _REDIS_BLOCKING_READ_SECONDS:
            yield Warning(
                f"The channel layer's Redis timeout, {timeout} s, is too short for its blocking reads.",
                'Write each host in CHANNEL_LAYERS as {"address": "redis://...", "socket_timeout": 15}.',
                id="masheev.W005",
            )
            return


def _deployment() -> Iterator[CheckMessage]:
    limits = config().limits
    lifted = [
        name.upper()
        for name in (
            "tokens_per_day",
            "messages_per_minute",
            "visitors_per_hour",
            "body_bytes",
            "tool_timeout",
        )
        if getattr(limits, name) is None
    ]
    if lifted:
        hint = "Set them in MASHEEV['LIMITS'], or remove them there to get the defaults."
        yield Warning(
            f"Nothing bounds what visitors can spend: {', '.join(lifted)} lifted.", hint, id="masheev.W006"
        )
    behind_proxy = settings.SECURE_PROXY_SSL_HEADER or settings.USE_X_FORWARDED_HOST
    if behind_proxy and not config().trusted_proxies:
        yield Warning(
            "The site is behind a proxy, so all anonymous visitors share one address and its limits.",
            "Set MASHEEV['TRUSTED_PROXIES'] to the number of proxies that add to X-Forwarded-For.",
            id="masheev.W007",
        )
    for alias, model in config().models.items():
        if model.provider == "local":
            hint = "Each process loads its own copy and answers one visitor at a time. Use a model server."
            yield Warning(f"The model {alias!r} runs in process.", hint, id="masheev.W008")
