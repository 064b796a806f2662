"""Keeps numbers that hold across processes without a shared cache."""

import math
import time
from typing import NamedTuple

from ...models import Counter
from ..base.db import connection, write_queue

# The ORM's upsert can neither add to a value nor return it. SQLite and PostgreSQL share this syntax.
_ADD = """
INSERT INTO {table} ("key", "value", "expires") VALUES {rows}
ON CONFLICT ("key") DO UPDATE SET
    "value" = excluded."value" + CASE WHEN {table}."expires" > %s THEN {table}."value" ELSE 0 END,
    "expires" = CASE WHEN {table}."expires" > %s THEN {table}."expires" ELSE excluded."expires" END
RETURNING "key", "value", "expires"
"""


class Total(NamedTuple):
    value: int
    expires: int

    @property
    def seconds_left(self) -> int:
        return max(1, math.ceil(self.expires - time.time()))


def add(amounts: dict[str, int], lifetime: float) -> dict[str, Total]:
    """Adds in one statement. A counter that is new or has expired starts at zero and lives `lifetime`."""
    now = int(time.time())
    # Sorted, so that two processes lock rows in the same order.
    rows = [value for key in sorted(amounts) for value in (key, amounts[key], now + math.ceil(lifetime))]
    sql = _ADD.format(table=Counter._meta.db_table, rows=", ".join(["(%s, %s, %s)"] * len(amounts)))
    database = connection()
    with write_queue(database), database.cursor() as cursor:
        cursor.execute(sql, [*rows, now, now])
        return {key: Total(value, expires) for key, value, expires in cursor.fetchall()}


def read(keys: list[str]) -> dict[str, int]:
    return dict(Counter.objects.filter(key__in=keys, expires__gt=time.time()).values_list("key", "value"))


def find(key: str) -> Total | None:
    row = Counter.objects.filter(key=key, expires__gt=time.time()).values_list("value", "expires").first()
    return row and Total(*row)
