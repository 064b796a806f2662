"""The recording of a released site, and loading its rows into a database at migration 0001."""

import gzip
import json
from datetime import datetime
from functools import cache
from pathlib import Path

from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

PATH = Path(__file__).with_name("released.json.gz")
RELEASED_MIGRATION = ("masheev", "0001_initial")


@cache
def recorded():
    """What `recording.py` wrote: the tables, the secrets that open them, and the site's answers."""
    return json.loads(gzip.decompress(PATH.read_bytes()))


def recorded_at():
    """The moment at which the released server was killed. Nothing that waits has expired by then."""
    return datetime.fromisoformat(recorded()["at"])


def migrate_to_release():
    """Gives an empty database the released schema, and returns the historical models' registry."""
    executor = MigrationExecutor(connection)
    others = [node for node in executor.loader.graph.leaf_nodes() if node[0] != "masheev"]
    apps = executor.migrate([*others, RELEASED_MIGRATION]).apps
    call_command("migrate", *RELEASED_MIGRATION, verbosity=0)  # makes the permissions, and an inbox
    apps.get_model("masheev.Inbox").objects.all().delete()
    return apps


def load(apps, tables):
    """Fills the released schema with rows, which are given as in the recording."""
    models = [apps.get_model(label) for label in tables]
    with transaction.atomic(), connection.cursor() as cursor:
        for model, table in zip(models, tables.values(), strict=True):
            fields = [model._meta.get_field(name) for name in table["columns"]]
            rows = (zip(fields, row, strict=True) for row in table["rows"])
            model.objects.bulk_create(
                model(**{field.attname: field.to_python(value) for field, value in row}) for row in rows
            )
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        for username, codenames in recorded()["permissions"].items():
            granted = apps.get_model("auth.Permission").objects.filter(codename__in=codenames)
            apps.get_model("auth.User").objects.get(username=username).user_permissions.set(granted)
