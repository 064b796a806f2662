"""Measures the knowledge search on a database of its own. Exits with 1 if a target is missed.

`recall` and `speed` also measure LlamaIndex's default index, if `llama-index-core` is installed.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from tests.support.services import PostgreSQL


def read_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.knowledge", description=__doc__)
    parser.add_argument("measure", choices=["recall", "speed"])
    parser.add_argument("data", type=Path, help="a folder with passages.jsonl.gz and questions.jsonl.gz")
    parser.add_argument("--on", choices=["sqlite", "postgresql", "pgvector"], default="sqlite")
    parser.add_argument("--passages", type=int, nargs="+", default=[10_000, 100_000], help="for speed")
    parser.add_argument("--alone", action="store_true", help="without LlamaIndex")
    return parser.parse_args()


def main():
    options = read_options()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    with ExitStack() as stack:
        if options.on == "sqlite":
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            settings.DATABASES["default"]["NAME"] = Path(folder, "db.sqlite3")
        else:
            settings.DATABASES["default"] = stack.enter_context(PostgreSQL()).database
        django.setup()
        call_command("migrate", verbosity=0)
        if options.on == "pgvector":
            connection.cursor().execute("CREATE EXTENSION vector")
        return import_module(f"{__package__}.{options.measure}").measure(options)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
