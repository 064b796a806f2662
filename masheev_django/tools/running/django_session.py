"""Saves what a tool changed in the visitor's Django session, and only that."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

from django.contrib.sessions.backends.base import SessionBase, UpdateError
from django.contrib.sessions.backends.db import SessionStore as DatabaseSession
from django.db import router, transaction
from django.db.models import F

_saving = threading.Lock()


class SessionChanges:
    """Remembers a session's values, so that only what changes afterwards is saved."""

    def __init__(self, session: SessionBase) -> None:
        self._session = session
        self._before = deepcopy(dict(session.items()))
        self._key = session.session_key  # read last: loading clears the key of a session that is gone

    def save(self) -> None:
        after = dict(self._session.items())
        if not self._key or self._session.session_key != self._key or after == self._before:
            return
        stored = self._session.__class__(self._key)
        with suppress(UpdateError), _locked(stored):
            current = dict(stored.items())
            if stored.session_key == self._key:  # or else the visitor has logged out meanwhile
                stored.clear()
                stored.update(_merged(self._before, after, current))
                stored.save()


@contextmanager
def _locked(session: SessionBase) -> Iterator[None]:
    if not isinstance(session, DatabaseSession):
        with _saving:
            yield
        return
    rows = session.model._default_manager.filter(session_key=session.session_key)
    with transaction.atomic(using=router.db_for_write(session.model)):
        rows.update(expire_date=F("expire_date"))  # a write locks on every database
        yield


def _merged(before: dict[str, Any], after: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    """Applies the change from `before` to `after` to `current`, key by key at every level."""
    merged = {key: value for key, value in current.items() if key in after or key not in before}
    for key, value in after.items():
        if key in before and before[key] == value:
            continue
        versions = before.get(key, {}), value, current.get(key, {})
        merged[key] = _merged(*versions) if all(isinstance(each, dict) for each in versions) else value
    return merged
