"""Fills PostgreSQL with 30 days of conversations. Each has five turns, ten messages and two calls."""

import re

from django.db import connection
from django.db.models import F
from django.utils import timezone

# The same number wait for staff at any size, as in a queue that people work through.
WAITING = 40
# Each message has the first words. One conversation in so many has one of the others.
SENTENCE = "Where is order NUMBER, and can the kettle in it be sent back for a refund? LAST"
RARER = {"handle": 101, "teapot": 23, "spout": 7}


def insert(model, source, /, **columns):
    """One INSERT ... SELECT. A column that is not given has its field's default."""
    values, parameters = {}, []
    for field in model._meta.concrete_fields:
        if field.attname in columns:
            values[field.column] = columns[field.attname].replace("%", "%%")
        elif not field.primary_key:
            values[field.column] = "%s"
            parameters.append(field.get_db_prep_save(field.get_default(), connection))
    names = ", ".join(map(connection.ops.quote_name, values))
    select = f"SELECT {', '.join(values.values())} FROM {source.replace('%', '%%')}"
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {model._meta.db_table} ({names}) {select}", parameters)


def message_text(form):
    """SQL for a message's text, as `form` rewrites it."""
    cases = [
        ("n = 500", "marmalade"),
        *((f"p = 4 AND n % {every} = 1", word) for word, every in RARER.items()),
    ]
    whens = " ".join(f"WHEN {case} THEN '{form(word).strip()}'" for case, word in cases)
    start, middle, end = re.split("number|last", form(SENTENCE), flags=re.IGNORECASE)
    return f"'{start}' || n || '{middle}' || CASE {whens} ELSE left(md5(n || '.' || p), 4) END || '{end}'"


def fill(count):
    from django.contrib.auth.models import User

    from masheev_django import word_index
    from masheev_django.models import Approval, Conversation, Inbox, Message, ToolCall, Turn
    from masheev_django.words import every_word

    Inbox.objects.bulk_create([Inbox(slug="sales"), Inbox(slug="billing")])
    insert(
        User,
        f"generate_series(1, {count // 5}) n",
        username="'customer' || n",
        email="'customer' || n || '@mail.example'",
    )
    chats = f"""(
        SELECT n, md5(n::text)::uuid chat, now() - n * interval '30 days' / {count} AS at,
            1 + n % {count // 5} customer, CASE n % 10 WHEN 3 THEN 2 WHEN 7 THEN 3 ELSE 1 END inbox
        FROM generate_series({count}, 1, -1) n
    ) chats"""
    owner = {"inbox_id": "inbox", "user_id": "customer", "visitor": "'user:' || customer", "created_at": "at"}
    insert(
        Conversation,
        chats,
        **owner,
        id="chat",
        title="'Where is order ' || n",
        updated_at="at",
        length="10",
        handoff=f"CASE WHEN n <= {WAITING} THEN 'requested' WHEN n % 9 = 0 THEN 'active' ELSE 'none' END",
        resolved_at=f"CASE WHEN n > {WAITING} AND n % 9 = 0 THEN at END",
        waiting_since=f"CASE WHEN n <= {WAITING} THEN at END",
        needs_person_since=f"CASE WHEN n <= {WAITING} THEN at END",
        had_person=f"n <= {WAITING} OR n % 9 = 0",
        person_asked_at=f"CASE WHEN n <= {WAITING} OR n % 9 = 0 THEN at END",
        person_replied_at=f"CASE WHEN n > {WAITING} AND n % 9 = 0 THEN at + n % 9001 * interval '1 s' END",
        has_failure="n % 11 = 0",
        has_unknown="n % 19 = 0",
        has_thumbs_down="n % 13 = 0",
    )
    place = {
        "conversation_id": "chat",
        "position": "p",
        "turn_id": "md5(n || '.' || p / 2 * 2)::uuid",
        "created_at": "at",
    }
    word_index.drop(connection)  # it is quicker to build at the end
    insert(
        Message,
        f"{chats}, generate_series(0, 9) p",
        **place,
        id="md5(n || '.' || p)::uuid",
        role="CASE p % 2 WHEN 0 THEN 'user' ELSE 'assistant' END",
        content=message_text(str),
        words=message_text(every_word),
        model="CASE p % 2 WHEN 0 THEN '' ELSE 'default' END",
        input_tokens="p % 2 * (900 + n % 700)",
        output_tokens="p % 2 * (40 + n % 90)",
        rating="CASE WHEN p < 9 THEN '' WHEN n % 13 = 0 THEN 'down' WHEN n % 7 = 0 THEN 'up' ELSE '' END",
        rating_comment="CASE WHEN p = 9 AND n % 39 = 0 THEN 'That did not help.' ELSE '' END",
    )
    word_index.create(connection)
    insert(
        Turn,
        f"{chats}, generate_series(0, 8, 2) p",
        **place,
        id=place["turn_id"],
        reply_id="md5(n || '.' || p + 1)::uuid",
        status="'done'",
        finished_at="at",
    )
    insert(
        ToolCall,
        f"{chats}, unnest(ARRAY[1, 5]) p",
        **place,
        id="md5(n || ':' || p)::uuid",
        message_id="md5(n || '.' || p)::uuid",
        inbox_id="inbox",
        index="0",
        name="CASE p WHEN 1 THEN 'echo' ELSE 'refund' END",
        arguments="jsonb_build_object('order_id', n)",
        result="""'{"success": true, "data": "Done."}'::jsonb""",
        state="'succeeded'",
        started_at="at",
        finished_at="at + n % 90 * interval '1 ms'",
    )
    insert(
        Approval,
        f"{chats} WHERE n % 5 = 0",
        **owner,
        id="chat",
        conversation_id="chat",
        call_id="md5(n || ':5')::uuid",
        tool_name="'refund'",
        arguments="jsonb_build_object('order_id', n)",
        sentence="'Refund order ' || n || '?'",
        approver="'staff'",
        state=f"""CASE WHEN n <= {WAITING * 5} THEN 'pending'
            WHEN n % 15 = 0 THEN 'declined' ELSE 'approved' END""",
        decided_at=f"CASE WHEN n > {WAITING * 5} THEN at END",
    )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def count_results():
    """Does what a serving process does in the background."""
    from masheev_django.engine.results.totals import catch_up

    while catch_up():
        pass
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE masheev_outcome, masheev_daytotal")


def change_some():
    """Gives Results something to count, as on a site that is in use."""
    from masheev_django.models import Conversation

    latest = Conversation.objects.order_by("-updated_at").values("pk")[:10]
    Conversation.objects.filter(pk__in=latest).update(version=F("version") + 1, updated_at=timezone.now())
