"""A lock that holds across processes."""

import secrets
import time

from django.db.models import QuerySet

from ...models import Counter
from ..base.db import write_transaction


class RowLock:
    """A row that one holder has at a time, and that expires unless it is renewed."""

    def __init__(self, key: str, seconds: float) -> None:
        self.key, self._seconds = key, seconds
        self._ticket = secrets.randbits(62)

    def enter(self) -> bool:
        with write_transaction():
            Counter.objects.filter(key=self.key, expires__lte=time.time()).delete()
            mine = Counter(key=self.key, value=self._ticket, expires=self._expiry)
            Counter.objects.bulk_create([mine], ignore_conflicts=True)
            return self._held.exists()

    def renew(self) -> bool:
        with write_transaction():
            return bool(self._held.update(expires=self._expiry))

    def leave(self) -> None:
        with write_transaction():
            self._held.delete()

    def is_taken(self) -> bool:
        return Counter.objects.filter(key=self.key, expires__gt=time.time()).exists()

    @property
    def _held(self) -> QuerySet[Counter]:
        return Counter.objects.filter(key=self.key, value=self._ticket)

    @property
    def _expiry(self) -> int:
        return int(time.time() + self._seconds)
