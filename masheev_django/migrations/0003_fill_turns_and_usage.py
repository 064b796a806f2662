"""Makes a row of each turn, and moves usage out of the counters.

It is apart from its neighbours because PostgreSQL cannot alter a table after writing to it in one transaction.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db import migrations
from django.db.models import Count, F, Max, QuerySet

_BATCH = 500
_UNDER_WAY = ("running", "client_tool_call", "approval_required")
# Each column of the latest turn on `Conversation`, with its name on `Turn`.
_TURN_COLUMNS = {
    "session_id": "session_id",
    "turn_options": "options",
    "turn_calls": "call_count",
    "turn_setbacks": "crash_count",
    "superseded": "superseded",
    "reply_id": "reply_id",
}
_USAGE_COLUMNS = {
    "conversations": "conversations",
    "input": "input_tokens",
    "output": "output_tokens",
    "cached": "cached_tokens",
}


def _tables(apps: Any, editor: Any, *names: str) -> list[Any]:
    return [apps.get_model("masheev", name)._base_manager.using(editor.connection.alias) for name in names]


def _in_batches(rows: QuerySet[Any, dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    rest = rows = rows.order_by("id")
    while batch := list(rest[:_BATCH]):
        yield batch
        rest = rows.filter(id__gt=batch[-1]["id"])


def fill_turns(apps: Any, editor: Any) -> None:
    conversations, messages, calls, events, turns = _tables(
        apps, editor, "Conversation", "Message", "ToolCall", "Event", "Turn"
    )
    for batch in _in_batches(conversations.values("id", "turn_id", "status", *_TURN_COLUMNS)):
        theirs = {"conversation__in": [row["id"] for row in batch]}
        latest = {row["turn_id"]: row for row in batch}
        call_counts = dict(calls.filter(**theirs).order_by().values_list("turn_id").annotate(Count("id")))
        last_times = dict(
            messages.filter(**theirs).order_by().values_list("turn_id").annotate(Max("created_at"))
        )
        endings = {}
        ending_events = events.filter(**theirs, ends_turn__isnull=False).order_by("conversation", "seq")
        for turn_id, frame in ending_events.values_list("ends_turn", "frame").iterator(chunk_size=100):
            endings[turn_id] = {key: frame.get(key) for key in ("status", "messageId", "output", "error")}

        started = messages.filter(**theirs, turn_id=F("id")).order_by()
        columns = ("id", "conversation_id", "position", "session_id", "created_at")
        made = []
        for fields in started.values(*columns, options=F("turn_options")).iterator(chunk_size=_BATCH):
            turn_id = fields["id"]
            fields |= {"options": fields["options"] or {}, "call_count": call_counts.get(turn_id, 0)}
            fields |= _outcome(turn_id, endings.get(turn_id), latest.get(turn_id))
            if fields["status"] not in _UNDER_WAY:
                fields["finished_at"] = last_times[turn_id]
            made.append(turns.model(**fields))
            if len(made) == _BATCH:
                turns.bulk_create(made)
                made = []
        turns.bulk_create(made)
        started.filter(turn_options__isnull=False).update(turn_options=None)


def _outcome(turn_id: Any, ending: dict[str, Any] | None, latest: dict[str, Any] | None) -> dict[str, Any]:
    """Reads how a turn stands from its last ending event, and from its conversation if it is the latest."""
    fields: dict[str, Any] = {"status": "stopped", "superseded": True}  # only such a turn ends unannounced
    if ending and not (latest and latest["status"] in _UNDER_WAY):
        reply_id = None if ending["messageId"] == str(turn_id) else ending["messageId"]
        fields = {"reply_id": reply_id, **{key: ending[key] for key in ("status", "output", "error")}}
    if latest:
        fields |= {new: latest[old] for old, new in _TURN_COLUMNS.items()}
        if latest["status"] in _UNDER_WAY:
            fields["status"] = latest["status"]
    return fields


def restore_turn_columns(apps: Any, editor: Any) -> None:
    conversations, messages, turns = _tables(apps, editor, "Conversation", "Message", "Turn")
    for batch in _in_batches(turns.values("id", "conversation_id", *_TURN_COLUMNS.values())):
        for turn in batch:
            columns = {old: turn[new] for old, new in _TURN_COLUMNS.items()}
            conversations.filter(id=turn["conversation_id"], turn_id=turn["id"]).update(**columns)
            messages.filter(id=turn["id"]).update(turn_options=turn["options"])
    turns.delete()


def fill_usage(apps: Any, editor: Any) -> None:
    """A key is `usage:INBOX:DAY:conversations` or `usage:INBOX:DAY:ALIAS:KIND`. An alias may hold colons."""
    inboxes, counters, usage = _tables(apps, editor, "Inbox", "Counter", "DailyUsage")
    for inbox_id in list(inboxes.values_list("id", flat=True)):
        counts: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for key, value in counters.filter(key__startswith=f"usage:{inbox_id}:").values_list("key", "value"):
            day, rest = key.split(":", 3)[2:]
            alias, _, kind = rest.rpartition(":")
            counts[day, alias[:100]][_USAGE_COLUMNS[kind]] = max(value, 0)
        usage.bulk_create(
            usage.model(inbox_id=inbox_id, day=date.fromisoformat(day), model=alias, **columns)
            for (day, alias), columns in counts.items()
        )
    counters.filter(key__startswith="usage:").delete()


def restore_usage_counters(apps: Any, editor: Any) -> None:
    counters, usage = _tables(apps, editor, "Counter", "DailyUsage")
    for row in usage.values("inbox_id", "day", "model", *_USAGE_COLUMNS.values()):
        start = ":".join(filter(None, ("usage", str(row["inbox_id"]), str(row["day"]), row["model"])))
        expires = int(datetime.combine(row["day"] + timedelta(days=400), time(), UTC).timestamp())
        counters.bulk_create(
            counters.model(key=f"{start}:{kind}", value=row[column], expires=expires)
            for kind, column in _USAGE_COLUMNS.items()
            if row[column]
        )
    usage.delete()


class Migration(migrations.Migration):
    dependencies = [("masheev", "0002_add_turns_and_usage")]

    operations = [
        migrations.RunPython(fill_turns, restore_turn_columns, hints={"model_name": "turn"}),
        migrations.RunPython(fill_usage, restore_usage_counters, hints={"model_name": "dailyusage"}),
    ]
