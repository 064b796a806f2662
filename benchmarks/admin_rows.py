"""Fills PostgreSQL with 30 days of conversations. Each has five turns, ten messages and two calls."""

from django.db import connection

# The same number wait for staff at any size, as in a queue that people work through.
WAITING = 40


def insert(model, source, **columns):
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


def fill(count):
    from django.contrib.auth.models import User

    from masheev_django.models import Approval, Conversation, Inbox, Message, ToolCall, Turn

    Inbox.objects.bulk_create([Inbox(slug="sales"), Inbox(slug="billing")])
    insert(User, f"generate_series(1, {count // 5}) n", username="'customer' || n")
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
        handoff=f"CASE WHEN n <= {WAITING} THEN 'requested' ELSE 'none' END",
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
    insert(
        Message,
        f"{chats}, generate_series(0, 9) p",
        **place,
        id="md5(n || '.' || p)::uuid",
        role="CASE p % 2 WHEN 0 THEN 'user' ELSE 'assistant' END",
        content="""'Where is order ' || n || ', and can the kettle in it be sent back for a refund? '
            || CASE n WHEN 500 THEN 'Marmalade.' ELSE md5(n || '.' || p) END""",
    )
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
