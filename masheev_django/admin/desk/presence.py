"""Tells staff who else has a conversation open.

An open page says so twice a minute, and when its writer starts or stops. Each mark is a counter, which
every process sees and which expires by itself.
"""

import time
from collections import defaultdict
from typing import NamedTuple
from uuid import UUID

from django.http import HttpRequest

from ... import engine
from ...models import Counter
from ..shared.base import operator

_PREFIX = "present:"
_LASTS_SECONDS = 75
_FRESH_SECONDS = 20  # a mark this young is not written again


class Colleague(NamedTuple):
    name: str
    is_writing: bool


def _key(request: HttpRequest, conversation_id: UUID) -> str:
    return f"{_PREFIX}{conversation_id.hex}:{operator(request).get_username()}"[:255]


def mark(request: HttpRequest, conversation_id: UUID, state: str) -> None:
    """Records that the operator is "here" or "writing", or has "left"."""
    key, value, expires = (
        _key(request, conversation_id),
        state == "writing",
        int(time.time()) + _LASTS_SECONDS,
    )
    own = Counter.objects.filter(key=key)
    if state == "left":
        with engine.write_transaction():
            own.delete()
    elif not own.filter(value=int(value), expires__gt=expires - _FRESH_SECONDS).exists():
        with engine.write_transaction():
            Counter.objects.update_or_create(key=key, defaults={"value": int(value), "expires": expires})


def colleagues_in(request: HttpRequest, conversation_ids: list[UUID]) -> dict[UUID, list[Colleague]]:
    found: dict[UUID, list[Colleague]] = defaultdict(list)
    if not conversation_ids:
        return found
    now = int(time.time())
    prefix = _PREFIX + (conversation_ids[0].hex if len(conversation_ids) == 1 else "")
    # SQLite cannot use the key's index for a prefix, so the range is for the other index.
    marks = Counter.objects.filter(key__startswith=prefix, expires__range=(now, now + 2 * _LASTS_SECONDS))
    for key, value in sorted(marks.values_list("key", "value")):
        conversation_id, _, name = key.removeprefix(_PREFIX).partition(":")
        if key != _key(request, UUID(conversation_id)):
            found[UUID(conversation_id)].append(Colleague(name, bool(value)))
    return found
