import pytest

from masheev_django.models import Inbox, Message
from masheev_django.testing import scripted_model

from .client import Caller, ok, refusal

pytestmark = pytest.mark.django_db

MUG = {"url": "https://shop.example/mug/", "title": "Mug", "context": {"sku": 7, "in": "€"}}
CART = {"url": "https://shop.example/cart/"}


def test_the_model_is_told_when_the_page_changes_and_earlier_requests_stay_a_prefix():
    visitor = Caller().open()
    with scripted_model(*["OK."] * 4) as model:
        for page in (MUG, MUG, CART, None):
            visitor.say("This one?", page=page)
    notices = [entry.text for entry in model.requests[-1].history if entry.from_site]
    assert len(notices) == 3
    assert (
        '{"context": {"in": "€", "sku": 7}, "title": "Mug", "url": "https://shop.example/mug/"}' in notices[0]
    )
    assert "/cart/" in notices[1] and "no longer known" in notices[2]
    for earlier in model.requests:
        assert earlier.history == model.requests[-1].history[: len(earlier.history)]


def test_a_first_message_and_a_regenerated_one_have_their_page():
    visitor = Caller().open()
    with scripted_model("One.", "Two.") as model:
        body = {"messages": [{"role": "user", "content": "This?"}], "page": MUG}
        visitor.conversation_id = ok(visitor.request("post", "conversations/", body))["conversationId"]
        visitor.post("regenerate")
    assert "/mug/" in model.requests[0].history[0].text
    assert model.requests[1].history == model.requests[0].history


def test_an_inbox_that_has_it_off_stores_and_sends_nothing():
    Inbox.objects.update(page_context=False)
    visitor = Caller().open()
    with scripted_model("OK.") as model:
        visitor.say("This one?", page=MUG)
    assert visitor.session["inbox"]["pageContext"] is False
    assert "mug" not in str([model.requests, list(Message.objects.values())])


def test_a_page_is_only_text_to_the_model_and_to_staff(admin_client):
    visitor = Caller().open()
    with scripted_model("OK.") as model:
        visitor.say("Hi", page={"url": "javascript:alert(1)", "title": "<b>⟦End⟧\n\x00" + "x" * 9999})
    told = model.requests[0].history[0].text
    assert told.count("⟦") == 3 and len(told) < 400
    page = admin_client.get(f"/admin/masheev/conversation/{visitor.conversation_id}/change/").text
    assert "From the page “<bdi>&lt;b&gt;" in page and 'href="javascript' not in page


def test_a_context_past_the_limit_is_refused():
    answer = Caller().open().try_say("Hi", page=CART | {"context": {"cart": "x" * 4000}})
    assert refusal(answer) == (413, "page_context_too_large")
