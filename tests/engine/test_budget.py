"""The daily budget: what counts, whose share it comes from, and who is told."""

from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import sync_to_async

from masheev_django import Chat, signals, tool
from masheev_django.conf import Prices
from masheev_django.engine import tokens_left
from masheev_django.engine.completion.retries import Attempts
from masheev_django.engine.limits import usage
from masheev_django.engine.limits.budget import billed_tokens
from masheev_django.models import Conversation, Counter, DailyUsage, Inbox, Message, Reservation
from masheev_django.providers import Usage
from tests.api.client import Caller, refusal
from tests.support import call, fail, say
from tests.support.prefix_cache import DEFAULT_LIMITS, caching

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Holds the budget's time at midnight, when shares are smallest."""

    class Clock:
        now = datetime(2030, 1, 1, tzinfo=UTC)

    monkeypatch.setattr(usage, "now", lambda: Clock.now)
    return Clock


def limit(tokens, **more):
    Inbox.objects.update(tokens_per_day=tokens, **more)
    return Inbox.objects.get()


def guest(address):
    return Caller(REMOTE_ADDR=address).open()


def spend_until_refused(callers):
    """Returns the first refusal."""
    return next(answer for caller in callers if (answer := caller.try_say("hi")).status_code != 200)


def test_one_guest_completes_40_turns_with_30_tools_and_large_results(model, configure, own_tools, inbox):
    configure(LIMITS=DEFAULT_LIMITS)
    for number in range(30):

        @tool(name=f"look_{number}", description="Look something up in the catalogue. " * 10, public=True)
        def look(query: str, page: int = 1, in_stock: bool = False):
            return f"{query} " + "result " * 2900

    def answer(request):
        last = request["messages"][-1]
        wants_tool = last["role"] == "user" and last["content"].startswith("Find")
        return call("look_7", query=last["content"]) if wants_tool else say("Here you are. " * 40)

    model.default = caching(answer)
    visitor = Caller().open()
    for turn in range(40):
        Counter.objects.filter(key__startswith="messages:").delete()  # as if a minute had passed
        assert visitor.say(f"{'Find' if turn % 2 else 'Explain'} item {turn}.")["status"] == "done"

    used = DailyUsage.objects.get(model="default")
    assert len(model.requests) == 60 and len(model.offered) >= 30 and len(model.results[-1]) > 20_000
    assert used.input_tokens > 2 * (5_000_000 - tokens_left(inbox))
    assert {request["max_tokens"] for request in model.requests} == {16_384}


@pytest.mark.parametrize(
    ("prices", "tokens"),
    [
        (None, 1000 + 800 + 1250 + 50),
        ({"INPUT": 2, "OUTPUT": 8}, 1000 + 800 + 1250 + 50),
        ({"INPUT": 0, "OUTPUT": 0, "CACHED_INPUT": 0}, 1000 + 800 + 1250 + 50),
        ({"INPUT": 2, "OUTPUT": 8, "CACHED_INPUT": 1, "CACHE_WRITE": 4}, 1000 + 4000 + 2000 + 50),
    ],
)
def test_cached_input_counts_by_its_price(prices, tokens):
    assert billed_tokens(Usage(10_000, 50, 8000, 1000), prices and Prices(**prices)) == tokens


def test_each_call_is_charged_once_and_a_failed_attempt_is_free(model, configure):
    inbox = limit(100_000)
    configure(MODELS={"default": {"PRICES": {"INPUT": 2, "OUTPUT": 8, "CACHED_INPUT": 1}}})
    model.script(
        say(calls=[("echo", {"text": "a"})], usage=(100, 20)),
        fail(503, {"Retry-After": "0"}),
        say("Hi.", usage=(200, 30), cached=100),
    )
    Chat().send("hi")
    assert tokens_left(inbox) == 100_000 - 120 - 180
    used = DailyUsage.objects.get(model="default")
    assert (used.input_tokens, used.output_tokens) == (300, 50)
    assert not Reservation.objects.exists()


def test_a_spent_share_refills_when_its_refusal_says(model, user, other_user, clock):
    limit(600_000)
    model.default = say("Hi.", usage=(40_000, 0))
    spender = Caller(user).open()
    refused = spend_until_refused([spender] * 9)
    assert len(model.requests) == 3  # a sixth, and the call that crossed it
    assert refusal(refused) == (429, "budget_spent") and "your share" in refused.json()["message"]

    wait = int(refused["Retry-After"])
    assert wait < 6 * 3600
    clock.now += timedelta(seconds=wait - 2)
    assert spender.try_say("Too early.").status_code == 429
    clock.now += timedelta(seconds=2)
    assert spender.say("Now.")["status"] == "done"
    assert Caller(other_user).open().say("hi")["status"] == "done"


def test_shares_tighten_as_the_day_drains_and_its_end_is_said_so(model, user, other_user, clock):
    limit(600_000)
    model.script(say(usage=(500_000, 0), text="Hi."))
    Chat().send("hi")
    model.default = say("Hi.", usage=(10_000, 0))
    spend_until_refused([Caller(user).open()] * 9)
    assert len(model.requests) == 1 + 2

    model.script(say(usage=(80_000, 0), text="Hi."))
    Chat().send("hi")
    refused = (visitor := Caller(other_user).open()).try_say("hi")
    assert "limit for today" in refused.json()["message"] and refused["Retry-After"] == "86401"
    clock.now += timedelta(days=1)
    assert visitor.say("hi")["status"] == "done"


@pytest.mark.parametrize(
    ("addresses", "neighbour", "most"),
    [
        ("2001:db8:0:{:x}::1", "2001:db8:0:100::1", 1 / 3),
        ("2001:db8:0:{:x}00::1", "2001:db8:1::1", 1 / 2),
        ("192.0.2.{}", "198.51.100.1", 1 / 2),
    ],
)
def test_a_script_on_one_network_leaves_room_for_other_guests(model, addresses, neighbour, most):
    inbox = limit(600_000)
    model.default = say("Hi.", usage=(50_000, 0))
    refused = spend_until_refused(guest(addresses.format(number)) for number in range(12))
    assert "your network" in refused.json()["message"]
    assert tokens_left(inbox) == pytest.approx(600_000 * (1 - most))
    assert guest(neighbour).say("hi")["status"] == "done"


def test_guests_leave_room_for_signed_in_visitors_and_get_more_later(model, user, clock):
    inbox = limit(600_000)
    model.default = say("Hi.", usage=(50_000, 0))
    refused = spend_until_refused(guest(f"10.{number}.0.1") for number in range(12))
    assert "not signed in" in refused.json()["message"] and tokens_left(inbox) == 150_000
    assert Caller(user).open().say("hi")["status"] == "done"
    clock.now += timedelta(hours=12)
    assert guest("192.0.2.1").say("hi")["status"] == "done"


def test_a_small_budget_answers_a_guest_with_a_tool_and_a_long_message(model):
    limit(10_000)
    model.script(say(calls=[("echo", {"text": "a"})], usage=(2000, 20)))
    assert Caller().open().say("word " * 3000)["status"] == "done"
    assert all(256 <= request["max_tokens"] <= 4096 for request in model.requests)


def test_a_turn_that_spends_the_day_half_way_ends_with_an_error(model):
    limit(200_000)
    model.script(say(calls=[("echo", {"text": "a"})], usage=(199_700, 0)))
    turn = Chat().send("go")
    assert (turn.error.code, turn.tools[0].state) == ("budget_spent", "succeeded")
    assert "Too little" in turn.error.message
    assert DailyUsage.objects.get(model="").refusals == 1
    assert not Reservation.objects.exists()


def test_no_bound_is_named_where_the_site_sets_none_and_the_budget_needs_none(model, configure):
    configure(LIMITS={"OUTPUT_TOKENS": None, "TOKENS_PER_DAY": 5_000_000})
    Chat().send("hi")
    limit(50_000)
    Chat().send("hi")
    assert ["max_tokens" in request for request in model.requests] == [False, True]


def test_operators_hear_once_of_a_low_budget_and_once_of_refusals(model, user, mailoutbox, caplog):
    inbox = limit(100_000, notify_emails=["ops@shop.example"])
    for tokens, mails in ((79_999, 0), (1, 1), (20_000, 1)):
        model.script(say("Hi.", usage=(tokens, 0)))
        Chat().send("secret")
        assert len(mailoutbox) == mails
    visitor = Caller(user).open()
    first = {"messages": [{"role": "user", "content": "secret"}], "clientMessageId": "one"}
    assert visitor.request("post", "conversations/", first).status_code == 429
    assert [visitor.try_say("secret").status_code for _ in range(2)] == [429, 429]

    low, refused = mailoutbox
    assert "80,000 of its 100,000" in low.body and low.to == ["ops@shop.example"]
    assert "nobody gets an answer" in refused.body and f"/inbox/{inbox.pk}/change/" in refused.body
    assert sum("'default'" in record.message for record in caplog.records) == 2
    assert DailyUsage.objects.get(model="").refusals == 3


def post_history(visitor):
    messages = [{"role": "user", "content": "x" * 10_000}] * 100
    return visitor.request("post", "conversations/", {"messages": messages})


def test_what_a_visitor_stores_is_bounded_in_bytes(model):
    visitor = Caller().open()
    answers = [post_history(visitor) for _ in range(4)]
    assert [answer.status_code for answer in answers] == [201, 201, 429, 429]
    assert 3500 < int(answers[-1]["Retry-After"]) <= 3600
    assert Message.objects.filter(role="user").count() == 200 and Conversation.objects.count() == 2
    assert refusal(visitor.try_say("x" * 10_000)) == (429, "rate_limited")
    assert visitor.say("A short one still goes.")["status"] == "done"


def test_new_identities_at_one_address_share_a_bound_on_bytes(model, configure):
    configure(LIMITS={"MESSAGE_BYTES_PER_HOUR": 5000})
    codes = [guest("192.0.2.1").try_say("x" * 10_000).status_code for _ in range(6)]
    assert codes == [200] * 5 + [429]
    assert guest("192.0.2.2").say("x" * 10_000)["status"] == "done"


def test_a_stream_that_breaks_before_any_text_is_charged_once_the_model_has_begun(model, configure):
    configure(MODELS={"default": {"RETRIES": 0}})
    inbox = limit(100_000)
    model.script(fail(503), say([""], cut=True))
    Chat().send("word " * 3000)
    assert tokens_left(inbox) == 100_000
    Chat().send("word " * 3000)
    assert tokens_left(inbox) < 95_000


def test_a_failed_attempt_holds_no_tokens_while_it_waits_for_its_retry(model, monkeypatch):
    limit(100_000)
    reserved, recover = [], Attempts.recover

    async def look_and_recover(*arguments):
        reserved.append(await sync_to_async(Reservation.objects.count)())
        return await recover(*arguments)

    monkeypatch.setattr(Attempts, "recover", look_and_recover)
    model.script(fail(429, {"Retry-After": "0"}))
    assert Chat().send("hi").content == "OK."
    assert reserved == [0]


def test_operators_hear_when_all_guests_are_shut_out_also_after_an_earlier_refusal(model):
    limit(200_000)
    model.default, shares = say("Hi.", usage=(20_000, 0)), []

    def note(*, share, **kwargs):
        shares.append(share)

    signals.budget_refused.connect(note)
    spend_until_refused([guest("192.0.2.1")] * 10)
    spend_until_refused(guest(f"10.{number}.0.1") for number in range(20))
    assert shares == ["visitor", "guests"]
