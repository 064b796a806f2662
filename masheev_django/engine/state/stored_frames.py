"""How frames are stored and read back: each call's cards once, and a page of bounded size at a time."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from pydantic_core import to_json

from ...models import Conversation, Event, ToolCall
from ..base import compiled_sql
from ..base.db import connection
from . import serializers

PAGE_BYTES = 256 * 1024
_PAGE_EVENTS = 500
_BULKY = ("components", "events")
_IN_CALL = "partsInCall"  # marks a `turn` frame's tool whose bulky parts are read from the call's own row

# Walks the events one by one, so that the database reads no further than the page goes.
_PAGE = """
WITH RECURSIVE page (seq, size) AS (
    SELECT CAST(%s AS bigint), CAST(0 AS bigint)
    UNION ALL
    SELECT e.seq, page.size + LENGTH(CAST(e.frame AS text))
    FROM page JOIN {table} e ON e.conversation_id = %s AND e.seq = page.seq + 1
    WHERE page.seq < %s AND page.size < %s
)
SELECT seq, CAST(frame AS text), session_id, ends_turn FROM {table}
WHERE conversation_id = %s AND seq > %s AND seq <= (SELECT MAX(seq) FROM page) ORDER BY seq
"""


def stored_form(event: Event) -> Event:
    """Each pause and ending lists all the turn's calls so far, and must not store their cards again."""
    tools = event.frame.get("tools", ())
    if not any(part in tool for tool in tools for part in _BULKY):
        return event
    fields = {name: getattr(event, name) for name in compiled_sql.columns(Event)}
    return Event(**fields | {"frame": event.frame | {"tools": list(map(_without_bulk, tools))}})


def _without_bulk(tool: dict[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in tool.items() if name not in _BULKY}
    return rest if len(rest) == len(tool) else rest | {_IN_CALL: True}


def read_page(conversation: Conversation, after: int) -> list[Event]:
    """Returns the next events as they were sent, up to the one that brings them to `PAGE_BYTES`."""
    page, size = [], 0
    for event in _stored_page(conversation, after):
        for tool in event.frame.get("tools", ()):
            if tool.pop(_IN_CALL, False) and (call := compiled_sql.find(ToolCall, pk=UUID(tool["id"]))):
                shown = serializers.tool_activity(call).wire()
                tool |= {part: shown[part] for part in _BULKY if part in shown}
        page.append(event)
        if (size := size + len(to_json(event.frame))) >= PAGE_BYTES:
            break
    return page


def _stored_page(conversation: Conversation, after: int) -> Iterator[Event]:
    database, id_field = connection(), Conversation._meta.pk
    key = id_field.get_db_prep_value(conversation.pk, database)
    last = min(conversation.seq, after + _PAGE_EVENTS)
    with database.cursor() as cursor:
        cursor.execute(_PAGE.format(table=Event._meta.db_table), [after, key, last, PAGE_BYTES, key, after])
        rows = cursor.fetchall()
    for seq, frame, session_id, ends_turn in rows:
        yield Event(
            conversation_id=conversation.pk,
            seq=seq,
            frame=json.loads(frame),
            session_id=id_field.to_python(session_id),
            ends_turn=id_field.to_python(ends_turn),
        )
