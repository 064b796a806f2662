"""Cuts the messages that exist into words, and builds the full-text index over them."""

from typing import Any

from django.db import migrations

from masheev_django import word_index
from masheev_django.models.message import words_of

_BATCH = 1000
_UPDATE = (
    "UPDATE masheev_message SET words = cut.words "
    "FROM unnest(%s::uuid[], %s::text[]) cut (id, words) WHERE masheev_message.id = cut.id"
)


def index_messages(apps: Any, editor: Any) -> None:
    database = editor.connection
    word_index.drop(database)  # it is quicker to build at the end
    messages = apps.get_model("masheev", "Message")._base_manager.using(database.alias)
    rest = rows = messages.order_by("id").values_list("id", "role", "content")
    with database.cursor() as cursor:
        while batch := list(rest[:_BATCH]):
            cut = {pk.hex: words for pk, role, content in batch if (words := words_of(role, content))}
            if database.vendor == "sqlite":
                pairs = [(words, pk) for pk, words in cut.items()]
                cursor.executemany("UPDATE masheev_message SET words = %s WHERE id = %s", pairs)
            else:
                cursor.execute(_UPDATE, [list(cut), list(cut.values())])
            rest = rows.filter(id__gt=batch[-1][0])
    word_index.create(database)


def drop_index(apps: Any, editor: Any) -> None:
    word_index.drop(editor.connection)


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0015_add_search_and_results"),
    ]

    operations = [
        migrations.RunPython(index_messages, drop_index, hints={"model_name": "message"}),
    ]
