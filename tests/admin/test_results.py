from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from masheev_django import desk, engine
from masheev_django.engine.results import reading, totals
from masheev_django.engine.runtime.sweeper import Sweeper
from masheev_django.models import Conversation, DayTotal, Inbox, Message, Outcome
from masheev_django.testing import call, scripted_model

from .pages import Page, read, submit, url


@pytest.fixture
def results(admin_client, inbox):
    return lambda **query: read(admin_client, "inbox_results", inbox.pk, **query)


@pytest.fixture
def by_day(admin_client, inbox):
    def by_day(**query):
        days = admin_client.get(url("inbox_results", inbox.pk), query).context["days"]
        return {str(day): count for day, each in days if (count := each.results.conversations)}

    return by_day


@pytest.fixture
def clock():
    with time_machine.travel(datetime.now(UTC).replace(hour=12) - timedelta(days=3), tick=False) as clock:
        yield clock


def ask_for_a_person(talk):
    Inbox.objects.update(handoff_allowed=True)
    return talk("A person", call("ask_for_a_person", reason="Asked", summary="Hm"), "Soon.").conversation


def rate(chat, rating, comment=None):
    session, _ = engine.open_session(
        chat.conversation.inbox, engine.in_process_caller(chat.conversation.user, None, None, "")
    )
    answer = chat.conversation.messages.filter(role="assistant").last()
    engine.rate_message(session, chat.conversation_id, answer.pk, rating, comment)


def test_an_inbox_without_conversations_claims_no_figure(results):
    assert (
        "Conversations 0 Without a person - 0 of 0 Good ratings - 0 of 0 Time to a first human reply -"
        in results()
    )


def test_it_counts_who_needed_a_person_and_leaves_out_trials_empty_ones_and_other_inboxes(
    results, talk, ask_staff, admin_client, admin_user, inbox
):
    talk(), talk(), ask_for_a_person(talk), ask_staff()
    desk.reply(talk().conversation, by=admin_user, text="May I help?")
    talk(inbox=Inbox.objects.create(slug="other").slug)
    Conversation.objects.create(inbox=inbox, visitor="anonymous:silent")
    with scripted_model("Hi."):
        submit(admin_client, url("inbox_try", inbox.pk), {"content": "A trial"})
    assert Conversation.objects.filter(is_trial=True).exists()
    assert "Conversations 5 Without a person 40% 2 of 5" in results()


def test_a_later_change_corrects_the_day_on_which_its_conversation_began(clock, results, by_day, talk):
    conversation, began = talk().conversation, str(datetime.now(UTC).date())
    assert "Without a person 100% 1 of 1" in results()
    clock.shift(timedelta(days=2))
    desk.take_over(conversation, by=None)
    assert "Without a person 0% 0 of 1" in results()
    assert by_day() == {began: 1}


def test_the_first_reply_is_a_median_of_those_who_got_one(clock, results, talk, admin_user):
    asking = [ask_for_a_person(talk) for _ in range(4)]
    for conversation, seconds in zip(asking, (20, 7480, 90_000), strict=False):
        clock.shift(seconds)
        desk.reply(conversation, by=admin_user, text="Hello")
        if seconds == 20:
            assert "human reply 20 seconds" in results()
    desk.reply(asking[0], by=admin_user, text="Still there?")
    assert "human reply 2 hours, 5 minutes Asked for a person: 4. Got a reply: 3." in results()


def test_cost_weighs_cached_tokens_and_names_models_without_prices(results, talk, configure):
    talk(), talk()
    assert "Cost per conversation - The site's settings give no prices" in results()
    used = {"input_tokens": 3000, "cached_tokens": 1000, "cache_write_tokens": 500, "output_tokens": 100}
    for alias in ("default", "gone"):
        conversation = talk().conversation
        conversation.messages.filter(role="assistant").update(model=alias, **used)
    prices = {"INPUT": "20", "OUTPUT": "100", "CACHED_INPUT": "5", "CACHE_WRITE": "26"}
    Message.objects.exclude(input_tokens=3000).update(input_tokens=0, output_tokens=0)
    configure(MODELS={"default": {"PRICES": prices}})
    Outcome.objects.all().delete(), DayTotal.objects.all().delete()
    assert "Cost per conversation 0.0145 Leaves out gone" in results()


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("", {"2026-10-31": 2, "2026-11-02": 2}),
        ("Asia/Kathmandu", {"2026-10-31": 1, "2026-11-01": 1, "2026-11-02": 2}),
        ("America/New_York", {"2026-10-31": 2, "2026-11-01": 1, "2026-11-02": 1}),  # a day of 25 hours
    ],
)
def test_days_are_those_of_the_inboxs_time_zone(by_day, talk, zone, days):
    for index, moment in enumerate(["10-31 18:14", "10-31 18:15", "11-02 04:59", "11-02 05:00"]):
        with time_machine.travel(datetime.fromisoformat(f"2026-{moment}Z"), tick=False):
            talk()
            if index == 1:
                by_day()
                Inbox.objects.update(time_zone=zone)
    with time_machine.travel(datetime(2026, 11, 3, tzinfo=UTC)):
        assert by_day(days=7) == days
        Inbox.objects.update(time_zone="")
        assert by_day(days=7) == {"2026-10-31": 2, "2026-11-02": 2}


def test_a_site_with_naive_times_has_results(settings, results, talk):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    talk()
    assert "Conversations 1 " in results()


def test_earlier_periods_can_be_opened_and_bad_ones_are_ignored(by_day, talk):
    then = datetime.now(UTC) - timedelta(days=40)
    with time_machine.travel(then):
        talk()
    assert by_day() == by_day(days="x", until="9999-12-31") == by_day(until="0001-01-01", p="²") == {}
    assert by_day(days=90) == by_day(days=7, until=then.date()) == {str(then.date()): 1}


def test_deleted_conversations_still_count_but_nothing_leads_to_them(results, talk, user, other_user):
    counted = talk()
    results()
    desk.take_over(counted.conversation, by=None)
    talk(), talk(user=other_user).conversation.delete()
    user.delete()
    assert "Conversations 3 Without a person 67% 2 of 3" in results()
    assert list(Outcome.objects.values_list("conversation_id", flat=True)) == [None] * 3
    DayTotal.objects.all().delete()
    assert "Conversations 3 Without a person 67% 2 of 3" in results()


def test_a_backlog_is_admitted_until_the_sweeper_has_counted_it(results, talk, monkeypatch):
    monkeypatch.setattr(totals, "_BATCH", 2)
    monkeypatch.setattr(reading, "_CATCH_UP_SECONDS", -1)
    for _ in range(7):
        talk()
    assert "not complete" in results()
    with time_machine.travel(datetime.now(UTC)):
        sweeper = Sweeper()
        sweeper._delete_at = 0
        for _ in range(3):
            sweeper.delete_expired_rows()
    assert "Conversations 7 " in (text := results())
    assert "not complete" not in text


def test_reading_results_that_are_up_to_date_writes_nothing(results, talk):
    talk(), results()
    with CaptureQueriesContext(connection) as queries:
        results()
    assert all(query["sql"].startswith("SELECT") for query in queries)


def test_ratings_show_with_their_comments_to_those_who_may_read_conversations(results, talk, staff, inbox):
    liked, disliked, withdrawn = talk("Hi", "Good day."), talk("Hi", "No idea."), talk()
    rate(liked, "up"), rate(disliked, "down", "<b>Useless</b>"), rate(withdrawn, "down", "Oops")
    assert "Good ratings 33% 1 of 3" in results()
    rate(withdrawn, None)
    text = results()
    assert "Good ratings 50% 1 of 2" in text
    assert "<b>Useless</b> The answer: No idea." in text
    assert "Good day." in text
    assert "Oops" not in text
    assert "Useless" in results(comments=1)
    assert "Good day." not in results(comments=1)
    assert "Useless" in read(staff("view_conversation"), "conversation_change", disliked.conversation_id)
    figures_only = read(staff("view_inbox"), "inbox_results", inbox.pk)
    assert "1 of 2" in figures_only
    assert "Useless" not in figures_only
    engine.delete_conversation(disliked.conversation_id)
    assert "1 of 2" in results()
    assert "Useless" not in results()


def test_it_needs_the_inbox_and_the_permission(staff, admin_client, inbox, configure):
    assert staff("view_conversation").get(url("inbox_results", inbox.pk)).status_code == 403
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.none())
    assert admin_client.get(url("inbox_results", inbox.pk)).status_code == 404


def test_the_chart_sets_those_with_a_person_on_top(admin_client, inbox, talk):
    talk(), talk(), talk(), ask_for_a_person(talk)
    page = Page(
        admin_client.get(url("inbox_results", inbox.pk), {"days": 7}, headers={"Accept-Language": "de"})
    )
    bars = [(attrs.get("class"), attrs["y"], attrs["height"]) for tag, attrs in page.tags if tag == "rect"]
    assert bars[-2:] == [(None, "0.00%", "100.00%"), ("part", "0.00%", "25.00%")]


def test_processes_that_count_at_once_count_each_conversation_once(transactional_db, monkeypatch):
    monkeypatch.setattr(totals, "_BATCH", 3)
    inbox = Inbox.objects.get()
    made = [Conversation.objects.create(inbox=inbox, had_person=True) for _ in range(40)]

    def work(to_delete):
        with closing(connection):
            for conversation in to_delete:
                engine.delete_conversation(conversation.pk)
                totals.catch_up()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [made[0:30:3], made[1:30:3], made[2:30:3]]))
    today = datetime.now(UTC).date()
    assert engine.results_of(inbox, [today - timedelta(1), today]).total.conversations == 40
    assert Outcome.objects.count() == 40
