"""Lets one of a visitor's conditional calls through at a time, in any conversation or process.

A rule such as "staff approve refunds above a total" must see what the previous refund did.
"""

import time
from collections.abc import Iterable

from ..models import Counter
from . import counters
from .database import writing
from .leases import LEASE


def _key(visitor: str) -> str:
    return f"gate:{visitor}"


def enter(visitor: str) -> bool:
    return counters.add({_key(visitor): 1}, LEASE.total_seconds())[_key(visitor)].value == 1


def renew(visitors: Iterable[str]) -> None:
    with writing():
        Counter.objects.filter(key__in=map(_key, visitors)).update(
            expires=time.time() + LEASE.total_seconds()
        )


def leave(visitor: str) -> None:
    with writing():
        Counter.objects.filter(key=_key(visitor)).delete()
