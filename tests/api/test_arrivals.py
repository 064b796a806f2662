"""A turn that goes on in the page to which a client tool has led."""

import pytest

from masheev_django.models import Inbox, ToolCall
from masheev_django.testing import call, scripted_model

from .client import PICK, Caller, ok, refusal

pytestmark = pytest.mark.django_db

GO = PICK | {"name": "go"}
HOME, CART = {"url": "https://shop.example/"}, {"url": "https://shop.example/cart/", "title": "⟦Cart⟧"}


@pytest.fixture
def pages(user):
    return Caller(user).open(tools=[GO], instructions="Home notes."), Caller(user).open(
        tools=[PICK], instructions="Cart notes."
    )


def leave(first, second, **answer):
    """Returns the body with which the second page reports."""
    turn = first.say("Go", page=HOME)
    second.joining(first)
    assert ok(first.answer(turn, "went", navigating=True, **answer))["status"] == "client_tool_call"
    return turn, {"invocationId": turn["pendingAction"]["executionId"], "page": CART}


def test_the_model_is_next_asked_with_the_new_pages_tools_notes_and_address_once(pages):
    first, second = pages
    with scripted_model(call("go"), "There.", "Still there.") as model:
        turn, arrival = leave(first, second)
        ok(first.answer(turn, "went", navigating=True))
        assert refusal(first.answer(turn, "stayed", navigating=True)) == (409, "already_answered")
        assert len(model.requests) == 1
        for _ in range(2):
            assert ok(second.post("arrived", arrival))["content"] == "There."
            ok(first.answer(turn, "went", navigating=True))
        second.say("And now?", page=CART)
    request = model.requests[1]
    assert {spec.name for spec in request.tools} & {"go", "pick"} == {"pick"}
    assert "Cart notes." in str(request.history) and "Home notes." not in str(request.history)
    assert model.results[0].startswith("went\n⟦Notice from the site: The user is now on this page.⟧")
    assert '"title": "(Cart)"' in model.results[0]
    assert str(model.requests[2].history).count("/cart/") == 1


def test_the_replys_next_call_is_checked_against_the_new_page(user):
    first, second = (
        Caller(user).open(tools=[GO, PICK]),
        Caller(user).open(tools=[PICK | {"needsApproval": True}]),
    )
    with scripted_model([call("go"), call("pick")], "Done."):
        _, arrival = leave(first, second)
        turn = ok(second.decide(ok(second.post("arrived", arrival))))
        assert ok(second.answer(turn, "Friday"))["content"] == "Done."


@pytest.mark.parametrize("ending", ["silence", "stop", "message"])
def test_the_result_stands_if_no_page_reports(pages, pass_time, ending):
    first, second = pages
    with scripted_model(call("go"), "Hm.") as model:
        turn, _ = leave(first, second)
        if ending == "silence":
            pass_time(seconds=11)
            ok(first.answer(turn, "went", navigating=True))
            assert "no longer known which page" in model.results[0]
        else:
            ok(first.post("stop") if ending == "stop" else first.try_say("Hello?"))
    assert list(ToolCall.objects.values_list("state", "result__data")) == [("succeeded", "went")]


def test_an_interrupted_call_stays_unknown_and_the_turn_moves_all_the_same(pages):
    with scripted_model(call("go"), "There.") as model:
        _, arrival = leave(*pages, interrupted=True)
        ok(pages[1].post("arrived", arrival))
    assert ToolCall.objects.get().state == "unknown"
    assert "pick" in {spec.name for spec in model.requests[1].tools}


def test_only_the_same_visitor_can_arrive_and_the_page_is_kept_only_if_the_inbox_wants(pages, other_user):
    Inbox.objects.update(page_context=False)
    with scripted_model(call("go"), "There.") as model:
        _, arrival = leave(*pages)
        stranger = Caller(other_user).open().joining(pages[0])
        assert refusal(stranger.post("arrived", arrival))[0] == 404
        ok(pages[1].post("arrived", arrival))
    assert model.results == ["went"]
