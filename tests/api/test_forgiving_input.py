import pytest

from masheev_django.protocol.client_frames import ClientFrame
from masheev_django.protocol.reading import validated
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, ok, refusal

pytestmark = pytest.mark.django_db


def test_null_means_that_an_optional_field_was_left_out():
    visitor = Caller().open(tools=None, instructions=None, previousToken=None)
    ok(visitor.request("post", "conversations/", {"messages": None}))
    with scripted_model(call("send_note", to="x"), "Sent."):
        assert ok(visitor.decide(visitor.say("send"), reason=None))["status"] == "done"
    assert validated(ClientFrame, {"type": "hello", "token": "t", "after": None}).after == 0
    assert refusal(visitor.try_say(None)) == (400, "invalid_request")


def test_a_first_message_can_be_repeated_at_the_rate_limit(settings):
    settings.MASHEEV = {**settings.MASHEEV, "LIMITS": {"MESSAGES_PER_MINUTE": 1}}
    visitor = Caller().open()
    body = {"messages": [{"role": "user", "content": "hi"}], "clientMessageId": "a"}
    with scripted_model("Hello."):
        first = ok(visitor.request("post", "conversations/", body))
        assert ok(visitor.request("post", "conversations/", body)) == first
    another = visitor.request("post", "conversations/", body | {"clientMessageId": "b"})
    assert refusal(another) == (429, "rate_limited")
