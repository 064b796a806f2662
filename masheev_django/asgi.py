"""Adds the assistant's socket to an ASGI application. It can be imported before Django is set up."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Any

Application = Callable[..., Awaitable[None]]


def with_masheev(application: Application) -> Application:
    """Wraps `get_asgi_application()`, or a router. Everything but our own socket still goes to it."""
    from .realtime.routing import route

    async def masheev_application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        await route(application, scope, receive, send)

    if "daphne.server" in sys.modules:
        _follow_daphne()
    return masheev_application


def _follow_daphne() -> None:
    """Daphne sends no lifespan events. Its reactor runs only in a process that serves, so we go by that."""
    from twisted.internet.defer import Deferred

    from . import engine

    reactor: Any = sys.modules["twisted.internet.reactor"]
    reactor.callLater(0, engine.start_on_this_loop)
    reactor.addSystemEventTrigger(
        "before", "shutdown", lambda: Deferred.fromFuture(asyncio.ensure_future(engine.stop_serving()))
    )
