"""A function tool is atomic wherever a view would be."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, connection, connections, transaction
from django.db.utils import ConnectionHandler

from masheev_django import ToolError, tool
from masheev_django.tools.running.atomic import undoable

from .conftest import run


@pytest.fixture(autouse=True)
def _atomic_requests(transactional_db, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)


def outcome(function):
    tool(function, name="act", description="Act.", public=True)
    return run("act")["success"], sorted(Group.objects.values_list("name", flat=True))


def write_then_raise(error):
    def act():
        Group.objects.create(name="written")
        raise error

    return act


def someone_else_writes():
    def write():
        try:
            Group.objects.create(name="other")
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(write).result()


def test_a_tool_that_raises_is_rolled_back():
    assert outcome(write_then_raise(KeyError())) == (False, [])


def test_a_tool_error_commits():
    assert outcome(write_then_raise(ToolError("No."))) == (False, ["written"])


def test_without_atomic_requests_a_write_stays(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", False)
    assert outcome(write_then_raise(KeyError())) == (False, ["written"])


def test_non_atomic_requests_exempts_a_tool():
    assert outcome(transaction.non_atomic_requests(write_then_raise(KeyError()))) == (False, ["written"])


def test_an_async_tool_is_exempt():
    async def act():
        await Group.objects.acreate(name="written")
        raise KeyError

    assert outcome(act) == (False, ["written"])


@pytest.mark.parametrize("mode", [None, "IMMEDIATE"])
def test_a_tool_holds_no_lock_until_it_writes_and_may_then_write(monkeypatch, mode):
    def act():
        Group.objects.count()
        someone_else_writes()
        Group.objects.create(name="own")

    connection.ensure_connection()
    monkeypatch.setattr(connections["default"], "transaction_mode", mode, raising=False)
    assert outcome(act) == (True, ["other", "own"])


def test_raw_sql_is_rolled_back_too():
    def act():
        with connection.cursor() as cursor:
            cursor.execute(
                "WITH new AS (SELECT 'raw' AS name) INSERT INTO auth_group (name) SELECT name FROM new"
            )
        raise KeyError

    assert outcome(act) == (False, [])


def test_inner_transactions_and_commit_hooks_work_as_in_a_view():
    def act():
        transaction.on_commit(lambda: Group.objects.create(name=f"after {Group.objects.count()}"))
        with pytest.raises(IntegrityError), transaction.atomic():
            Group.objects.bulk_create([Group(name="twice"), Group(name="twice")])
        Group.objects.create(name="kept")

    assert outcome(act) == (True, ["after 1", "kept"])
    someone_else_writes()  # so no transaction was left open


class GroupsElsewhere:
    def db_for_write(self, model, **hints):
        return "other" if model is Group else None


def test_what_is_undone_is_undone_in_each_database_that_a_router_writes_to(settings, monkeypatch, tmp_path):
    own = {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path / "other.sqlite3"}
    other = ConnectionHandler({"default": {}, "other": own})["other"]
    monkeypatch.setattr(connections, "settings", connections.settings | {"other": other.settings_dict})
    monkeypatch.setattr(other, "ensure_connection", lambda: other.connection or other.connect())
    connections["other"], settings.DATABASE_ROUTERS = other, [GroupsElsewhere()]
    try:
        with other.schema_editor() as editor:
            editor.create_model(Group)
        Group.objects.create(name="kept")
        with undoable() as undo:
            Group.objects.create(name="undone")
            undo()
        assert [group.name for group in Group.objects.using("other")] == ["kept"]
    finally:
        other.close()
        del connections["other"]
