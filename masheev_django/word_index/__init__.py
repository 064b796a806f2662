"""The full-text index over `Message.words`, which each database makes in its own way."""

from collections.abc import Sequence
from typing import Any

from django.db import connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, Q
from django.db.models.expressions import RawSQL

from ..models import Message

# The words are cut already. PostgreSQL's own parser would cut them again, by the database's locale.
_VECTOR = "array_to_tsvector(array_remove(string_to_array(words, ' '), ''))"
# Every search reads the list of recent additions whole, so it is kept short.
_POSTGRESQL = (
    f"CREATE INDEX masheev_message_words ON masheev_message USING gin ({_VECTOR}) "
    "WITH (gin_pending_list_limit = 256)"
)

_NUMBER = "(SELECT number FROM masheev_message_numbers WHERE id = {}.id)"
_ADD = (
    "INSERT INTO masheev_message_numbers (id) VALUES (new.id); "
    f"INSERT INTO masheev_message_words (rowid, words) VALUES ({_NUMBER.format('new')}, new.words);"
)
_REMOVE = (
    "INSERT INTO masheev_message_words (masheev_message_words, rowid, words) "
    f"VALUES ('delete', {_NUMBER.format('old')}, old.words); "
    "DELETE FROM masheev_message_numbers WHERE id = old.id;"
)
_TRIGGERS = {
    "masheev_words_added": f"AFTER INSERT ON masheev_message WHEN new.words <> '' BEGIN {_ADD} END",
    "masheev_words_deleted": f"AFTER DELETE ON masheev_message WHEN old.words <> '' BEGIN {_REMOVE} END",
    "masheev_words_changing": "BEFORE UPDATE OF words ON masheev_message "
    f"WHEN old.words NOT IN ('', new.words) BEGIN {_REMOVE} END",
    "masheev_words_changed": "AFTER UPDATE OF words ON masheev_message "
    f"WHEN new.words NOT IN ('', old.words) BEGIN {_ADD} END",
}
_SQLITE = [
    # FTS5 knows rows by number, and a message's own rowid does not survive a dump or a VACUUM.
    "CREATE TABLE masheev_message_numbers (number INTEGER PRIMARY KEY, id char(32) NOT NULL UNIQUE)",
    "CREATE VIRTUAL TABLE masheev_message_words USING fts5(words, content='', detail=none, tokenize='ascii')",
    "INSERT INTO masheev_message_numbers (id) SELECT id FROM masheev_message WHERE words <> ''",
    "INSERT INTO masheev_message_words (rowid, words) "
    "SELECT number, words FROM masheev_message_numbers CROSS JOIN masheev_message USING (id)",
    *(f"CREATE TRIGGER {name} {body}" for name, body in _TRIGGERS.items()),
]
_SQLITE_MATCHES = (
    "SELECT id FROM masheev_message_numbers WHERE number IN "
    "(SELECT rowid FROM masheev_message_words WHERE masheev_message_words MATCH %s)"
)


def holding(words: Sequence[str], *, as_starts: bool) -> Q:
    """Matches, by the index, the messages that have all these words. They must come from `phrases_of`."""
    if connections[Message.objects.db].vendor == "sqlite":
        query = " ".join(f'"{word}"{"*" * as_starts}' for word in words)
        return Q(pk__in=RawSQL(_SQLITE_MATCHES, [query]))
    query = " & ".join(f"'{word}'{':*' * as_starts}" for word in words)
    return Q(RawSQL(f"{_VECTOR} @@ %s::tsquery", [query], BooleanField()))


def create(database: BaseDatabaseWrapper) -> None:
    _run(database, _SQLITE if database.vendor == "sqlite" else [_POSTGRESQL])


def drop(database: BaseDatabaseWrapper) -> None:
    if database.vendor == "sqlite":
        _run(database, [f"DROP TRIGGER IF EXISTS {name}" for name in _TRIGGERS])
        _run(database, [f"DROP TABLE IF EXISTS masheev_message_{name}" for name in ("words", "numbers")])
    else:
        _run(database, ["DROP INDEX IF EXISTS masheev_message_words"])


def restore_after_migrating(*, using: str, **kwargs: Any) -> None:
    """Receives `post_migrate`. SQLite alters a table by copying it, which loses its triggers."""
    database = connections[using]
    if database.vendor != "sqlite" or not router.allow_migrate_model(using, Message):
        return
    with database.cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master")
        names = {name for (name,) in cursor.fetchall()}
        cursor.execute("SELECT 1 FROM pragma_table_info('masheev_message') WHERE name = 'words'")
        has_words = cursor.fetchone() is not None
    if has_words and not names >= _TRIGGERS.keys():
        with transaction.atomic(using):
            drop(database)
            create(database)


def _run(database: BaseDatabaseWrapper, statements: Sequence[str]) -> None:
    with database.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
