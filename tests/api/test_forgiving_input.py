import pytest
from django.core.exceptions import PermissionDenied
from django.http import Http404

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


@pytest.mark.parametrize(
    ("error", "expected"), [(Http404, (404, "not_found")), (PermissionDenied, (403, "permission_denied"))]
)
def test_a_context_hook_may_refuse_as_a_view_would(settings, error, expected):
    def tenant(request):
        raise error("No Tenant matches the given query.")

    settings.MASHEEV = {**settings.MASHEEV, "CONTEXT": tenant}
    assert refusal(Caller().try_open()) == expected
