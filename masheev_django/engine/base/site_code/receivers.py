"""Sends signals so that a receiver which hangs, as on a mail server, holds up only itself."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from django.dispatch import Signal

from .... import compat
from ....tools import call_sync
from .. import current_worker
from .background_loop import BackgroundLoop
from .fair_pool import Share
from .pools import pool

logger = logging.getLogger("django.dispatch")  # where `send_robust` logs

_THREADS = 32
_PATIENCE_SECONDS = 1

_loop = BackgroundLoop("signals")
# Only that loop touches this. A lock's waiters are served in order.
_lines: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def send_signal(subject: Hashable, signal: Signal, sender: type, **arguments: Any) -> None:
    """As `send_robust`, but a server does not wait. A receiver gets one subject's signals in order."""
    worker = current_worker.get()
    if not (worker and worker is current_worker.serving and worker.accepting):
        signal.send_robust(sender, **arguments)
        return
    for receiver in compat.signal_receivers(signal, sender):
        _loop.submit(_deliver(subject, receiver, {"signal": signal, "sender": sender, **arguments}))


async def _deliver(subject: Hashable, receiver: Callable[..., Any], arguments: dict[str, Any]) -> None:
    """Lets the subject's next delivery start when this one ends, or has shown itself to be slow."""
    function = inspect.unwrap(receiver)  # error trackers wrap receivers anew for each signal
    identity = id(getattr(function, "__func__", function)), id(getattr(function, "__self__", None))
    name = f"{getattr(function, '__qualname__', type(function).__name__)} ({identity[0]:x})"

    async def in_order(own_line: asyncio.Lock) -> None:
        async with own_line:
            threads = pool("signals", _THREADS, "Give its slow calls a timeout, such as EMAIL_TIMEOUT.")
            await asyncio.wrap_future(threads.submit(Share(name), partial(_call, receiver, name, arguments)))

    async with _lines.setdefault(subject, asyncio.Lock()):
        own_line = _lines.setdefault((subject, identity), asyncio.Lock())
        patience = 0 if own_line.locked() else _PATIENCE_SECONDS
        delivery = asyncio.create_task(in_order(own_line))
        await asyncio.wait([delivery], timeout=patience)
    await delivery


def _call(receiver: Callable[..., Any], name: str, arguments: dict[str, Any]) -> None:
    try:
        call_sync(receiver, **arguments)
    except Exception:
        logger.exception("The signal receiver %s failed.", name)
