import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from masheev_django import Chat
from masheev_django.engine.base.hub import hub
from masheev_django.engine.runtime.sweeper import Sweeper
from masheev_django.models import Approval, Conversation, ToolCall
from masheev_django.testing import call, scripted_model

LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture
def overdue(db):
    """Two conversations whose approvals have run out."""
    with scripted_model(*[call("send_note", to="staff")] * 2):
        ids = [Chat().send("Tell staff.").conversation_id for _ in range(2)]
    ToolCall.objects.update(deadline=LONG_AGO)
    Conversation.objects.update(due_at=LONG_AGO, updated_at=LONG_AGO)
    return ids


@pytest.fixture
def wait(monkeypatch):
    now = time.monotonic
    return lambda seconds: monkeypatch.setattr(time, "monotonic", lambda: now() + seconds)


def test_a_broken_conversation_holds_up_no_other_and_is_logged_once(overdue, caplog):
    Approval.objects.filter(conversation=overdue[0]).delete()
    sweeper = Sweeper()

    sweeper.recover()
    sweeper.recover()

    assert Approval.objects.get().state == "expired"
    assert caplog.text.count("Could not recover") == 1


def test_after_an_outage_holders_get_a_moment_before_anything_is_taken_from_them(overdue, wait):
    def down(*query):
        raise OperationalError

    sweeper = Sweeper()
    with connection.execute_wrapper(down), pytest.raises(OperationalError):
        sweeper.recover()

    sweeper.recover()
    assert not Approval.objects.filter(state="expired").exists()
    wait(4)
    sweeper.recover()
    assert Approval.objects.filter(state="expired").count() == 2


def test_an_idle_process_asks_once_a_minute_and_when_a_deadline_is_up_or_it_hears_of_something(
    overdue, monkeypatch
):
    Conversation.objects.update(due_at=None)
    start, sweeper = time.monotonic(), Sweeper()
    monkeypatch.setattr("masheev_django.engine.runtime.sweeper.arun_db", lambda job: sync_to_async(job)())

    def queries_by_second(seconds):
        counts = {}
        for second in seconds:
            clock = SimpleNamespace(monotonic=lambda second=second: round(start) + second)
            monkeypatch.setattr("masheev_django.engine.runtime.sweeper.time", clock)
            with CaptureQueriesContext(connection) as queries:
                async_to_sync(sweeper.recover_if_due)()
                async_to_sync(sweeper.notify_if_followed)()
            counts[second] = len(queries)
        return {second: count for second, count in counts.items() if count}

    assert queries_by_second(range(130)) == {0: 1, 60: 1, 120: 1}

    Conversation.objects.update(due_at=timezone.now() + timedelta(seconds=50))
    hub.notify(overdue[0])
    heard, for_reservations, due = queries_by_second(range(130, 184))
    assert (heard, for_reservations) == (130, 133) and due <= 133 + 50


def test_listeners_hear_in_the_end_of_changes_that_no_timestamp_shows(overdue, wait):
    sweeper = Sweeper()
    Conversation.objects.filter(pk=overdue[0]).delete()

    @async_to_sync
    async def are_rung():
        with hub.listen(overdue[0]) as of_deleted, hub.listen(overdue[1]) as of_changed:
            of_deleted.stale = of_changed.stale = False
            await sync_to_async(sweeper.notify_listeners)()
            return [of_deleted.stale, of_changed.stale]

    assert are_rung() == [False, False]
    wait(61)
    assert are_rung() == [True, True]
