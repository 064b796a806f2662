"""Sends the socket's URL to its consumer, wherever the site has included it."""

from typing import Any

from django.conf import settings
from django.urls import Resolver404, resolve
from django.utils import translation

from .. import engine
from ..api.deferred import serve_http
from ..api.sessions import SocketView
from .consumer import ChatConsumer

_consumer = ChatConsumer.as_asgi()


async def route(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    engine.start_on_this_loop()
    if scope["type"] == "http":
        await serve_http(application, scope, receive, send)
    elif scope["type"] == "lifespan":
        await _lifespan(application, scope, receive, send)
    elif scope["type"] == "websocket" and _is_our_socket(scope):
        await _consumer(scope, receive, send)  # type: ignore[arg-type]
    else:
        await application(scope, receive, send)


def _is_our_socket(scope: dict[str, Any]) -> bool:
    prefix = (settings.FORCE_SCRIPT_NAME or scope.get("root_path") or "").rstrip("/")
    path: str = scope["path"]
    if not path.endswith("/socket/"):
        return False
    path = path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path
    try:
        # `i18n_patterns` match only the active language, and no middleware has run to activate the path's.
        with translation.override(translation.get_language_from_path(path) or settings.LANGUAGE_CODE):
            view = resolve(path).func
    except Resolver404:
        return False
    return getattr(view, "view_class", None) is SocketView


async def _lifespan(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Stops the worker at shutdown, whether or not the site's own application knows this protocol."""
    heard = False

    async def receive_and_stop() -> Any:
        nonlocal heard
        heard = True
        message = await receive()
        if message["type"] == "lifespan.shutdown":
            await engine.stop_serving()
        return message

    try:
        await application(scope, receive_and_stop, send)
    except ValueError:  # how Django and Channels decline a protocol
        if heard:
            raise
        for _ in ("startup", "shutdown"):
            await send({"type": (await receive_and_stop())["type"] + ".complete"})
