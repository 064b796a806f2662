from uuid import uuid4

import pytest

from masheev_django.models import Conversation, Message
from masheev_django.testing import call, scripted_model

from .client import Caller, ok, refusal

pytestmark = pytest.mark.django_db


def test_a_conversation_starts_with_its_first_message_only_once():
    visitor = Caller().open()
    body = {"messages": [{"role": "user", "content": "hi"}], "clientMessageId": "1"}
    with scripted_model("Hello."):
        first, again = (visitor.request("post", "conversations/", body) for _ in range(2))
    assert (first.status_code, first.json()["content"]) == (201, "Hello.")
    assert again.json() == first.json()


def test_a_repeated_message_returns_its_own_turn():
    visitor = Caller().open()
    with scripted_model("One.", "Two."):
        first = visitor.say("one", clientMessageId="a")
        visitor.say("two")
        assert visitor.say("one", clientMessageId="a") == first
        assert refusal(visitor.try_say("other", clientMessageId="a")) == (409, "message_id_reused")


def test_conversations_are_listed_in_pages_newest_first():
    visitor = Caller().open()
    with scripted_model(*["Hi."] * 3):
        for title in ("a", "b", "c\r\n  d"):
            visitor.conversation_id = None
            visitor.say(title)
    page = ok(visitor.request("get", "conversations/?pageSize=2"))
    assert ([each["title"] for each in page["results"]], page["count"], page["nextPage"]) == (
        ["c d", "b"],
        3,
        2,
    )
    assert ok(Caller().open().request("get", "conversations/"))["results"] == []


def test_everything_about_anothers_conversation_is_a_404():
    owner = Caller().open()
    with scripted_model("Hi."):
        turn = owner.say("hi")
    stranger = Caller().open().joining(owner)
    some = str(uuid4())
    responses = [
        *(stranger.get(path) for path in ("", "events/", "turn/")),
        *(stranger.post(action) for action in ("stop", "retry")),
        stranger.try_say("hi"),
        stranger.post("rating", {"messageId": turn["messageId"], "rating": "up"}),
        stranger.post("progress", {"executionId": some, "message": "x"}),
        stranger.post("handoff", {"requested": False}),
        stranger.request("delete", f"conversations/{owner.conversation_id}/"),
    ]
    assert set(map(refusal, responses)) == {(404, "unknown_conversation")}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{", (400, "bad_json")),
        (b"\xff\xfe{", (400, "bad_json")),
        ('{"content": NaN}', (400, "bad_json")),
        ('{"a":' * 100 + "1" + "}" * 100, (400, "bad_json")),
        ("[]", (400, "invalid_request")),
        ({"content": 5}, (400, "invalid_request")),
        ({"content": " \r\n"}, (400, "empty_message")),
        ({"content": "x" * 16_001}, (413, "message_too_long")),
        ({"content": "x" * 2_000_000}, (413, "too_large")),
    ],
    ids=range(9),
)
def test_bad_messages_are_refused_and_store_nothing(body, expected):
    visitor = Caller().open()
    visitor.conversation_id = ok(visitor.request("post", "conversations/"))["conversationId"]
    assert refusal(visitor.post("messages", body)) == expected
    assert not Message.objects.exists()


def test_wrong_paths_methods_and_queries_are_json_errors():
    visitor = Caller().open()
    assert refusal(visitor.request("get", "conversations/not-an-id/"))[0] == 404
    assert refusal(visitor.request("put", "conversations/"))[0] == 405
    assert refusal(visitor.request("post", "conversations/?wait=soon"))[0] == 400
    assert refusal(Caller().request("get", "conversations/")) == (401, "no_token")
    assert not Conversation.objects.exists()


def test_messages_are_limited_per_visitor_but_repeats_are_free(configure):
    configure(LIMITS={"MESSAGES_PER_MINUTE": 2})
    visitor = Caller().open()
    with scripted_model("a", "b", "c"):
        visitor.say("one", clientMessageId="1")
        visitor.say("two")
        limited = visitor.try_say("three")
        visitor.say("one", clientMessageId="1")
        Caller().open().say("another visitor")
    assert refusal(limited) == (429, "rate_limited")
    assert 0 < int(limited["Retry-After"]) == limited.json()["retryAfter"] <= 60


def test_a_thumbs_down_is_stored_and_can_be_taken_back():
    visitor = Caller().open()
    with scripted_model("Hi."):
        answer = visitor.say("hi")["messageId"]
    for rating in ("down", None):
        assert visitor.post("rating", {"messageId": answer, "rating": rating}).status_code == 204
        assert Conversation.objects.get().has_thumbs_down == (rating == "down")
        assert ok(visitor.get())["messages"][-1].get("rating") == rating


def test_the_hosts_own_defaults_break_nothing(settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"]
    settings.REST_FRAMEWORK = {
        "UNAUTHENTICATED_USER": None,
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAdminUser"],
    }
    with scripted_model(call("echo", text="a"), "Hi."):
        assert Caller(headers={"accept": "text/html"}).open().say("hi")["content"] == "Hi."
