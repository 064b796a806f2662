"""The budget in serving processes: crowds, stops, crashes and locks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from operator import methodcaller

import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from masheev_django import Chat
from masheev_django.engine import estimated_tokens, tokens_left
from masheev_django.engine.limits import reservations
from masheev_django.engine.limits.budget import Busy
from masheev_django.engine.steps.budget_meter import BudgetMeter
from masheev_django.models import Conversation, DailyUsage, Inbox, Reservation
from tests.api.client import Caller
from tests.support import Gate, say, wait_until
from tests.support.prefix_cache import DEFAULT_LIMITS, caching

from .scenes import ANSWER, at_once, let_leases_lapse, outcome


def limit(tokens):
    Inbox.objects.update(tokens_per_day=tokens)
    return Inbox.objects.get()


def count(status):
    return Conversation.objects.filter(status=status).count()


def test_60_visitors_at_one_address_complete_5_turns_each_all_at_once(serve, model):
    apps = [*settings.INSTALLED_APPS, "tests.resilience.catalogue"]
    server = serve(INSTALLED_APPS=apps, MASHEEV={"LIMITS": DEFAULT_LIMITS})
    visitors = at_once(lambda _: server.visitor(), range(60))
    gates = []
    model.default = caching(lambda request: say("An answer. " * 50, gate=gates[-1]))

    for turn in range(1, 6):
        gates.append(Gate())
        at_once(methodcaller("say", f"Question {turn}.", wait=0), visitors)
        wait_until(lambda: len(model.requests) == 60 * len(gates))
        gates[-1].release()
        wait_until(lambda: count("done") == 60)

    assert len(model.offered) >= 30
    assert min(request["max_tokens"] for request in model.requests) > 8000
    assert not Reservation.objects.exists()


def test_calls_wait_for_reservations_and_can_be_stopped_meanwhile(server, model):
    inbox = limit(20_000)
    model.default = say(ANSWER, gate=(gate := Gate()))
    visitors = [server.visitor() for _ in range(8)]
    for number, visitor in enumerate(visitors):
        visitor.say("Hello.", wait=0)
        wait_until(lambda: len(model.requests) == min(number + 1, 2))  # noqa: B023
    assert visitors.pop().act("stop")["status"] == "stopped"
    assert (len(model.requests), count("running"), tokens_left(inbox)) == (2, 7, 20_000)

    gate.release()
    assert {turn["status"] for turn in at_once(outcome, visitors)} == {"done"}
    assert tokens_left(inbox) == 20_000 - 7 * 15
    assert not Reservation.objects.exists()


def test_a_waiting_call_writes_nothing_and_is_woken_when_room_is_made(transactional_db, model, monkeypatch):
    limit(6000)
    monkeypatch.setattr("masheev_django.engine.limits.waiting._LOOK_AGAIN_SECONDS", 3600)
    reserve, looks = reservations.Claim.reserve, []

    def watched(claim, *, look_first):
        with CaptureQueriesContext(connection) as queries:
            result = reserve(claim, look_first=look_first)
        if look_first and isinstance(result, Busy):
            looks.append({query["sql"].split()[0] for query in queries})
        return result

    def ask():
        with closing(connection):
            return Chat().send("Hello.").content

    monkeypatch.setattr(reservations.Claim, "reserve", watched)
    model.script(say(ANSWER, gate=(gate := Gate())))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask)
        gate.wait()
        second = pool.submit(ask)
        wait_until(lambda: looks)
        gate.release()
        assert (first.result(), second.result()) == (ANSWER, "OK.")
    assert looks == [{"SELECT"}]


def test_a_stopped_call_is_charged_an_estimate_and_released(server, model):
    inbox = limit(1_000_000)
    model.script(say(ANSWER, gate=(gate := Gate())))
    (visitor := server.visitor()).say("word " * 3000, wait=0)
    gate.wait()
    reserved = Reservation.objects.get().tokens
    visitor.act("stop")
    wait_until(lambda: not Reservation.objects.exists())
    assert 5000 < estimated_tokens(inbox) == 1_000_000 - tokens_left(inbox) <= reserved


def test_a_killed_process_loses_its_reservations_with_its_leases(serve, model):
    inbox, server = limit(200_000), serve()
    model.default = say(ANSWER, gate=Gate())
    visitors = [server.visitor() for _ in range(5)]
    for visitor in visitors:
        visitor.say("Hello.", wait=0)
    wait_until(lambda: len(model.requests) == 5)
    presumed = sum(row.presumed_tokens for row in Reservation.objects.all())

    server.kill()
    model.default = ANSWER
    let_leases_lapse()
    server.start()

    assert server.visitor().say("Hello.")["status"] == "done"
    wait_until(lambda: count("done") == 6 and not Reservation.objects.exists())
    assert (estimated_tokens(inbox), tokens_left(inbox)) == (presumed, 200_000 - presumed - 6 * 15)


def test_a_call_that_was_given_up_for_lost_is_still_charged_only_once(transactional_db, model):
    inbox = limit(200_000)

    def lose_it(request):
        Reservation.objects.update(fence=99)
        assert reservations.release_abandoned()
        connection.close()
        return ANSWER

    model.script(lose_it)
    assert Chat().send("Hello.").content == ANSWER
    assert (estimated_tokens(inbox), tokens_left(inbox)) == (0, 200_000 - 15)


def test_a_stop_that_overtakes_the_reserving_thread_leaves_nothing(transactional_db, model, monkeypatch):
    inbox, reserve = limit(200_000), reservations.Claim.reserve
    reserved = threading.Event()

    def stop_first(claim, **options):
        elsewhere = threading.Thread(target=lambda: (visitor.post("stop"), connection.close()))
        elsewhere.start()
        wait_until(stopped.is_set)
        try:
            return reserve(claim, **options)
        finally:
            reserved.set()

    stopped, close = threading.Event(), BudgetMeter._close
    monkeypatch.setattr(BudgetMeter, "_close", lambda meter: (stopped.set(), close(meter)))
    monkeypatch.setattr(reservations.Claim, "reserve", stop_first)
    visitor = Caller().open()
    visitor.say("Hello.")
    wait_until(lambda: reserved.is_set() and not Reservation.objects.exists())
    assert (model.requests, tokens_left(inbox)) == ([], 200_000)


def test_a_locked_user_holds_up_no_row_that_the_inbox_shares(server, model, user):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no row locks")
    limit(200_000)
    token = Caller(user).open().token
    (blocked := server.visitor()).token = token

    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    opening = threading.Thread(target=blocked.post, args=["conversations/"])
    with transaction.atomic():
        type(user).objects.select_for_update().get(pk=user.pk)
        opening.start()
        wait_until(is_blocked)
        assert server.visitor().say("Hello.")["status"] == "done"
        assert DailyUsage.objects.get(model="").conversations == 1
    opening.join()
