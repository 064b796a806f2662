"""Adds the assistant's socket to an ASGI application. It can be imported before Django is set up."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from .compat import daphne_reactor, stop_daphne_parsing_forms

Application = Callable[..., Awaitable[None]]


def with_masheev(application: Application) -> Application:
    """Wraps `get_asgi_application()`, or a router. Everything but our own socket still goes to it."""
    from .realtime.routing import route

    async def masheev_application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        await route(application, scope, receive, send)

    if reactor := daphne_reactor():
        _serve_with(reactor)
        stop_daphne_parsing_forms(b"/api/attachments/")
    return masheev_application


def _serve_with(reactor: Any) -> None:
    """Starts and stops the worker with Daphne's reactor, since Daphne sends no lifespan events."""
    from twisted.internet.defer import Deferred

    from . import engine

    reactor.callLater(0, engine.start_on_this_loop)
    reactor.addSystemEventTrigger(
        "before", "shutdown", lambda: Deferred.fromFuture(asyncio.ensure_future(engine.stop_serving()))
    )
