"""The time and memory that `migrate` takes on a large released database: `python -m benchmarks.migration`.

It copies the conversations of the upgrade test's recording until there are enough. It makes its own database.
"""

import argparse
import json
import math
import os
import re
import resource
import tempfile
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import django
import time_machine
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from tests.support.services import PostgreSQL
from tests.upgrade.database import load, migrate_to_release, recorded, recorded_at

COPIED = [
    f"masheev.{name}" for name in ("Session", "Conversation", "Message", "ToolCall", "Approval", "Event")
]
# Every id starts with this in the first copy, so that `replace` in SQL renames a row and all it refers to.
MARK = "c0ffee00"
ID_STARTS = re.compile(r'(?<=")[0-9a-f]{8}(?=-[0-9a-f]{4}-|[0-9a-f]{56}")|(?<=anonymous:)[0-9a-f]{8}')
HOLDS_IDS = ("UUIDField", "CharField", "JSONField")


def marked_tables():
    tables = recorded()["tables"]
    return tables | {label: json.loads(ID_STARTS.sub(MARK, json.dumps(tables[label]))) for label in COPIED}


def renamed(field):
    """The SQL for a column's value in a copy."""
    column = connection.ops.quote_name(field.column)
    if getattr(field, "target_field", field).get_internal_type() not in HOLDS_IDS:
        return column
    value = f"replace(CAST({column} AS text), '{MARK}', %(start)s)"
    return f"CAST({value} AS {field.db_type(connection)})" if connection.vendor == "postgresql" else value


def multiply(models, copies):
    with transaction.atomic(), connection.cursor() as cursor:
        statements = []
        for model in models:
            table, fields = model._meta.db_table, model._meta.concrete_fields
            cursor.execute(f"CREATE TEMPORARY TABLE first_{table} AS SELECT * FROM {table}")
            columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
            values = ", ".join(map(renamed, fields))
            statements.append(f"INSERT INTO {table} ({columns}) SELECT {values} FROM first_{table}")
        for copy in range(1, copies):
            start = f"{zlib.crc32(copy.to_bytes(4)):08x}"  # distinct, and scattered as random ids are
            for statement in statements:
                cursor.execute(statement, {"start": start})
        cursor.execute("ANALYZE")
    connection.close()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure(conversations):
    apps, tables = migrate_to_release(), marked_tables()
    load(apps, tables)
    models = [apps.get_model(label) for label in COPIED]
    multiply(models, math.ceil(conversations / len(tables["masheev.Conversation"]["rows"])))
    print(", ".join(f"{model.objects.count():,} {model._meta.verbose_name_plural}" for model in models))
    before, started = peak_megabytes(), time.perf_counter()
    call_command("migrate", "masheev")
    seconds = time.perf_counter() - started
    print(f"migrate took {seconds:.1f} s. Peak memory: {before} MB before it, {peak_megabytes()} MB after.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    parser.add_argument("--conversations", type=int, default=100_000)
    options = parser.parse_args()
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE=options.database)
    with ExitStack() as stack:
        if options.database == "postgresql":
            database = stack.enter_context(PostgreSQL()).database
        else:
            database = {"NAME": Path(stack.enter_context(tempfile.TemporaryDirectory()), "db.sqlite3")}
        settings.DATABASES["default"].update(database)
        django.setup()
        stack.enter_context(time_machine.travel(recorded_at()))
        measure(options.conversations)


if __name__ == "__main__":
    main()
