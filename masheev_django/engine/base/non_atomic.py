"""Keeps views that call the engine out of the site's `ATOMIC_REQUESTS`."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import connections, transaction

V = TypeVar("V", bound=Callable[..., Any])


def non_atomic(view: V) -> V:
    """The engine commits its own short transactions; a claim must never wait for a request to end."""
    for alias in connections:
        view = transaction.non_atomic_requests(alias)(view)
    return view
