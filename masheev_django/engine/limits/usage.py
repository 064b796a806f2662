"""Records what each inbox uses in a day. All its visitors share these rows, so hold no lock on them."""

from datetime import UTC, date, datetime, timedelta

from ...models import DailyUsage
from ...providers import Usage
from ..base.db import connection, write_queue, write_transaction

_KEPT_FOR = timedelta(days=400)
_COUNTS = (
    "conversations",
    "refusals",
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
)
_TABLE = DailyUsage._meta.db_table
# The ORM's upsert cannot add to a value. SQLite and PostgreSQL share this syntax.
_ADD = f"""
INSERT INTO {_TABLE} ("inbox_id", "day", "model", {", ".join(_COUNTS)})
VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT ("inbox_id", "day", "model") DO UPDATE SET
{", ".join(f"{name} = {_TABLE}.{name} + excluded.{name}" for name in _COUNTS)}
"""


def now() -> datetime:
    return datetime.now(UTC)


def today() -> date:
    """Returns the day that usage and budgets count in, which is UTC's."""
    return now().date()


def record_conversation(inbox_id: int) -> None:
    _add(inbox_id, "", 1, 0, 0, 0, 0, 0)


def record_refusal(inbox_id: int) -> None:
    _add(inbox_id, "", 0, 1, 0, 0, 0, 0)


def record_tokens(inbox_id: int, alias: str, used: Usage) -> None:
    counts = (used.input_tokens, used.cached_tokens, used.cache_write_tokens, used.output_tokens)
    if any(counts):
        _add(inbox_id, alias[:100], 0, 0, *counts)


def delete_old_usage() -> None:
    if (old := DailyUsage.objects.filter(day__lt=today() - _KEPT_FOR)).exists():
        with write_transaction():
            old.delete()


def _add(inbox_id: int, alias: str, *counts: int) -> None:
    database = connection()
    with write_queue(database), database.cursor() as cursor:
        cursor.execute(_ADD, [inbox_id, database.ops.adapt_datefield_value(today()), alias, *counts])
