"""Gives these tests a database that the released commit wrote, and that `migrate` then brought up to date."""

from contextlib import contextmanager

import pytest
import time_machine
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection
from django.test import override_settings

from .database import load, migrate_to_release, recorded, recorded_at
from .reading import aliases


@contextmanager
def another_database(directory):
    """Points this process at an empty database, so that other tests' tables stay as they are."""

    def use(name):
        connection.close()
        connection.settings_dict["NAME"] = name
        ContentType.objects.clear_cache()

    usual, name = connection.settings_dict["NAME"], str(directory / "db.sqlite3")
    if connection.vendor == "postgresql":
        name = directory.name
        with connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
    use(name)
    try:
        yield
    finally:
        use(usual)


@pytest.fixture(scope="module")
def upgraded(django_db_setup, django_db_blocker, tmp_path_factory):
    with django_db_blocker.unblock(), another_database(tmp_path_factory.mktemp("upgraded")):
        with time_machine.travel(recorded_at()), override_settings(SECRET_KEY=recorded()["secretKey"]):
            load(migrate_to_release(), recorded()["tables"])
            call_command("migrate", verbosity=0)
        yield


@pytest.fixture(autouse=True)
def _recorded_site(upgraded, db, model, configure, settings):
    """Each test starts from the upgraded rows, at the moment when they were recorded."""
    settings.SECRET_KEY = recorded()["secretKey"]
    configure(MODELS=aliases(model.settings))
    with time_machine.travel(recorded_at()):
        yield
