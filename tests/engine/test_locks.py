"""Waiting for a lock ends, holds up nobody else, and fails none of the site's own transactions."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest
from django.db import OperationalError, connection, connections, transaction
from django.db.models.functions import Now

from masheev_django.engine.base import db, db_pool, db_queue
from masheev_django.engine.base.db_pool import DatabasePool
from masheev_django.engine.limits import counters
from masheev_django.models import Counter
from tests.api.client import Caller, refusal
from tests.site.models import Entry, Release
from tests.support import wait_until
from tests.support.waiting import PATIENCE

on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite's one lock")
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="about row locks")


def test_work_beyond_a_visitors_share_takes_no_thread_and_runs_in_its_turn():
    release, started = threading.Event(), []

    def work(number):
        started.append(number)
        release.wait(PATIENCE)
        return 10 // number

    pool = DatabasePool(4, spares=0)
    with db_queue.on_behalf_of(db_queue.Payer("greedy")):
        futures = [db_queue.submit(pool, lambda number=number: work(number)) for number in range(6)]
    wait_until(lambda: len(started) == 2)
    with db_queue.on_behalf_of(db_queue.Payer("stranger")):
        assert db_queue.submit(pool, lambda: sorted(started)).result(PATIENCE) == [0, 1]
    assert futures[3].cancel()
    release.set()

    assert isinstance(futures[0].exception(PATIENCE), ZeroDivisionError)
    assert [futures[number].result(PATIENCE) for number in (1, 2, 4, 5)] == [10, 5, 2, 2]
    assert 3 not in started
    wait_until(lambda: "greedy" not in db_queue._shares)


def test_spare_threads_stand_in_for_stalled_ones_and_the_last_may_not_wait():
    pool, release, waited = DatabasePool(2, spares=4), threading.Event(), []

    def wait_if_allowed():
        if db_pool.may_wait_for_locks():
            waited.append(threading.current_thread())
            release.wait(PATIENCE * 4)

    futures = [db_queue.submit(pool, wait_if_allowed) for _ in range(20)]
    try:
        assert db_queue.submit(pool, lambda: "served").result(PATIENCE) == "served"
        assert len(waited) < 6
    finally:
        release.set()
    assert [each.result(PATIENCE) for each in futures] == [None] * 20
    wait_until(lambda: db_queue.submit(pool, db_pool.may_wait_for_locks).result(PATIENCE))


@contextmanager
def held_elsewhere(hold):
    """Keeps another thread inside `hold()`."""
    entered, release = threading.Event(), threading.Event()

    def stay():
        with closing(connections["default"]), hold():
            entered.set()
            release.wait(PATIENCE * 4)

    with ThreadPoolExecutor(1) as pool:
        staying = pool.submit(stay)
        try:
            assert entered.wait(PATIENCE)
            yield
        finally:
            release.set()
        staying.result()


def waiting_for_locks():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
        return cursor.fetchone()[0]


def row_of(user):
    @contextmanager
    def lock():
        with transaction.atomic():
            type(user).objects.select_for_update().get(pk=user.pk)
            yield

    return lock


@on_postgresql
def test_a_wait_for_a_locked_row_ends_in_a_refusal_that_can_be_retried(
    transactional_db, user, monkeypatch, caplog
):
    monkeypatch.setattr(db, "_LOCK_SECONDS", 0.05)
    visitor = Caller(user)
    with held_elsewhere(row_of(user)):
        assert refusal(visitor.try_open()) == (503, "unavailable")
    visitor.open()
    assert "lock timeout" in caplog.text
    assert "migrate" not in caplog.text


@contextmanager
def locked_by(sql):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(sql)
        yield


@on_postgresql
@pytest.mark.parametrize("server_side_binding", [False, True])
@pytest.mark.parametrize(
    ("lock", "statement"),
    [
        ("SELECT * FROM masheev_counter FOR UPDATE", lambda: counters.add({"held": 1}, 60)),
        ("LOCK TABLE masheev_counter", lambda: counters.read(["held"])),
        ("LOCK TABLE masheev_counter", lambda: list(Counter.objects.iterator())),
    ],
)
def test_a_single_statements_wait_ends_too_and_leaves_no_setting_behind(
    transactional_db, monkeypatch, lock, statement, server_side_binding
):
    def setting():
        statement()
        return connection.connection.execute("SHOW lock_timeout").fetchone()[0]

    monkeypatch.setattr(db, "_LOCK_SECONDS", 0.05)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "server_side_binding", server_side_binding)
    counters.add({"held": 1}, 60)
    with ThreadPoolExecutor(1, thread_name_prefix=db_pool.DATABASE_THREAD_NAME) as thread:
        with held_elsewhere(lambda: locked_by(lock)), pytest.raises(OperationalError, match="lock timeout"):
            thread.submit(statement).result(PATIENCE)
        try:
            assert thread.submit(setting).result(PATIENCE) == "0"
            assert thread.submit(counters.add, {"new": 7}, 60).result(PATIENCE)["new"].value == 7
        finally:
            thread.submit(connections.close_all)


@on_postgresql
@pytest.mark.parametrize("opens", ["sessions", "conversations"])
def test_a_visitor_whose_row_is_locked_leaves_threads_for_others(server, user, opens):
    def open_one(tab):
        if opens == "conversations":
            return tab.post("conversations/")
        tab.token = None
        csrf = tab.get("csrf/").json()
        return tab.request("POST", "sessions/", {"inboxId": "default"}, {csrf["headerName"]: csrf["token"]})

    tabs = [server.visitor(user) for _ in range(8)]
    with ThreadPoolExecutor(len(tabs)) as pool:
        with held_elsewhere(row_of(user)):
            opening = [pool.submit(open_one, tab) for tab in tabs]
            wait_until(lambda: waiting_for_locks() >= 2)
            assert server.visitor().say("Hello.")["status"] == "done"
            assert waiting_for_locks() <= 2
            assert not all(each.done() for each in opening)
        assert {each.result().status_code for each in opening} in ({201}, {201, 503})


@on_postgresql
@pytest.mark.parametrize("locked", [2, 8])
def test_a_stranger_is_served_however_many_users_are_locked(server, django_user_model, monkeypatch, locked):
    monkeypatch.setattr(db, "_LOCK_SECONDS", PATIENCE * 4)
    users = [django_user_model.objects.create(username=f"user{number}") for number in range(locked)]
    tabs, stranger = [server.visitor(user) for user in users * 2], server.visitor()
    with ThreadPoolExecutor(len(tabs)) as pool:
        with ExitStack() as locks:
            for user in users:
                locks.enter_context(held_elsewhere(row_of(user)))
            opening = [pool.submit(tab.post, "conversations/") for tab in tabs]
            wait_until(lambda: waiting_for_locks() >= 4)
            assert stranger.say("Hello.")["status"] == "done"
            assert 4 <= waiting_for_locks() <= 12
        assert {each.result().status_code for each in opening} in ({201}, {201, 503})


@on_sqlite
def test_a_wait_in_the_write_queue_ends(transactional_db, monkeypatch):
    monkeypatch.setattr(db, "_QUEUE_SECONDS", 0.05)
    with held_elsewhere(lambda: db.write_queue(db.connection())):
        assert refusal(Caller().try_open()) == (503, "unavailable")
    Caller().open()


@pytest.fixture(params=["DELETE", "WAL"])
def other_writer(request, transactional_db, tmp_path, monkeypatch):
    """Puts the site on a database of its own. Calling it writes there, and commits as soon as it can."""
    path, threads = tmp_path / "db.sqlite3", []
    connection.ensure_connection()
    with closing(sqlite3.connect(path)) as copy:
        connection.connection.backup(copy)
        copy.execute(f"PRAGMA journal_mode = {request.param}")
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "NAME", str(path))
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", {"timeout": PATIENCE})

    def write(key):
        other = sqlite3.connect(path, PATIENCE, check_same_thread=False)
        other.execute(f"INSERT INTO {Release._meta.db_table} (key) VALUES (?)", [key])
        threads.append(threading.Thread(target=lambda: (other.commit(), other.close())))
        threads[-1].start()

    yield write
    for thread in threads:
        thread.join()
    connection.close()
    monkeypatch.undo()


@on_sqlite
def test_a_transaction_of_the_sites_that_has_read_waits_for_another_writer(other_writer):
    with transaction.atomic():
        assert not Release.objects.filter(key="mine").exists()
        with pytest.raises(ZeroDivisionError), transaction.atomic():
            other_writer("theirs")
            Release.objects.create(key="undone")
            raise ZeroDivisionError
        Release.objects.create(key="mine")

    assert {row.key for row in Release.objects.all()} == {"mine", "theirs"}


@on_sqlite
def test_it_still_fails_if_what_it_read_has_changed(other_writer):
    with pytest.raises(OperationalError, match="locked"), transaction.atomic():
        count = Release.objects.count()
        other_writer("theirs")
        Entry.objects.create(tool="counted", data={"count": count})

    assert not Entry.objects.exists()


@on_sqlite
def test_it_takes_no_write_lock_before_it_writes(other_writer):
    with transaction.atomic():
        assert not Release.objects.exists()
        with closing(sqlite3.connect(connection.settings_dict["NAME"], 0)) as other:
            assert other.execute("BEGIN IMMEDIATE").connection.in_transaction


def try_to_write():
    with pytest.raises(OperationalError, match="locked"), transaction.atomic():
        Release.objects.create(key="mine")


@on_sqlite
def test_after_a_conflict_it_holds_no_lock_and_writes_nothing_until_it_ends(other_writer):
    with transaction.atomic():
        Release.objects.count()
        other_writer("theirs")
        try_to_write()
        try_to_write()
        with closing(sqlite3.connect(connection.settings_dict["NAME"], 0)) as other:
            assert other.execute("BEGIN IMMEDIATE").connection.in_transaction
    with transaction.atomic():
        Release.objects.create(key="later")

    assert {row.key for row in Release.objects.all()} == {"theirs", "later"}


@on_sqlite
def test_after_it_got_no_lock_it_writes_nothing(other_writer):
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other, transaction.atomic():
        connection.connection.execute("PRAGMA busy_timeout = 0")
        Release.objects.count()
        other.execute(f"INSERT INTO {Release._meta.db_table} (key) VALUES ('theirs')")
        try_to_write()
        other.commit()
        try_to_write()


def read_through_a_wrapper():
    with connection.execute_wrapper(lambda execute, *statement: execute(*statement)):
        Entry.objects.count()


def write_unseen():
    connection.connection.execute("CREATE TEMP TABLE notes (text)")
    connection.connection.execute("INSERT INTO notes VALUES ('kept')")


def read_with_a_side_effect():
    calls = []
    connection.connection.create_function("Take_Ticket", 0, lambda: calls.append(1))
    connection.cursor().execute("SELECT take_ticket()").fetchall()


@on_sqlite
@pytest.mark.parametrize(
    "step",
    [
        lambda: Entry.objects.order_by("?").first(),
        lambda: list(Entry.objects.values_list(Now())),
        lambda: connection.cursor().execute("SELECT CURRENT_DATE").fetchall(),
        read_with_a_side_effect,
        read_through_a_wrapper,
        write_unseen,
    ],
)
def test_sqlites_refusal_stands_if_the_transaction_cannot_be_repeated(other_writer, step):
    with transaction.atomic():
        Entry.objects.count()
        step()
        other_writer("theirs")
        try_to_write()
        assert not Release.objects.exists()  # so its snapshot is untouched


@on_sqlite
def test_an_open_cursor_reads_on_after_a_refusal(other_writer):
    Entry.objects.bulk_create(Entry(tool=name, data={}) for name in "abcd")
    with transaction.atomic():
        rows = Entry.objects.order_by("pk").values_list("tool", flat=True).iterator(chunk_size=1)
        assert next(rows) == "a"
        other_writer("theirs")
        try_to_write()
        assert list(rows) == ["b", "c", "d"]


@on_sqlite
def test_beginning_again_keeps_commit_hooks_and_allows_plain_functions(other_writer):
    ran = []
    with transaction.atomic():
        transaction.on_commit(lambda: ran.append("hook"))
        assert not Release.objects.filter(key__icontains="mine", key__regex="^m").count()
        other_writer("theirs")
        assert Entry.objects.create(tool="once", data={}).pk
        assert not ran

    assert (ran, Entry.objects.count()) == (["hook"], 1)
