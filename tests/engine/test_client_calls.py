import pytest

from masheev_django.models import Inbox, InboxTool, ToolCall
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, Caller, ok, refusal, runs

pytestmark = pytest.mark.django_db


def test_a_result_may_be_repeated_but_not_contradicted():
    page = Caller().open(tools=[PICK])
    with scripted_model(call("pick"), "Friday it is.") as model:
        turn = page.say("when?")
        assert turn["status"] == "client_tool_call"
        done = ok(page.answer(turn, {"day": "Friday"}))
        assert ok(page.answer(turn, {"day": "Friday"})) == done
        assert refusal(page.answer(turn, {"day": "Monday"})) == (409, "already_answered")
    assert model.results == ['{"day":"Friday"}']


def test_a_mixed_batch_waits_for_every_result_in_any_order():
    page = Caller().open(tools=[PICK | {"readOnly": True}])
    batch = [call("echo", text="a"), call("pick"), call("pick"), call("send_note", to="x")]
    with scripted_model(batch, "Done.") as model:
        turn = page.say("go")
        first, second = (
            {"pendingAction": {"executionId": e["invocationId"]}} for e in page.events("action:invoke")
        )
        ok(page.decide(turn))
        ok(page.answer(second, "2"))
        assert len(model.requests) == 1
        assert ok(page.answer(first, "1"))["status"] == "done"
    assert model.results == ['{"echo":"a"}', "1", "2", '{"sent":"x"}']
    assert runs() == ["echo", "send_note"]


def test_over_http_calls_are_handed_over_one_at_a_time():
    page = Caller().open(tools=[PICK | {"readOnly": True}])
    with scripted_model([call("pick"), call("pick")], "Done."):
        first = page.say("go")
        assert [each["state"] for each in first["tools"]] == ["running", "offered"]
        assert ok(page.get("turn/"))["pendingAction"] == first["pendingAction"]
        second = ok(page.answer(first, 1))
        assert second["pendingAction"] != first["pendingAction"]
        assert ok(page.answer(second, 2))["status"] == "done"


def test_a_result_after_a_newer_message_is_recorded_and_starts_nothing():
    page = Caller().open(tools=[PICK])
    with scripted_model(call("pick"), "Fine.") as model:
        turn = page.say("when?")
        assert page.say("never mind")["content"] == "Fine."
        assert ok(page.answer(turn, "Friday"))["status"] == "stopped"
    assert "unknown" in model.results[0]
    assert ToolCall.objects.get().late_result["data"] == "Friday"


def test_only_the_claimant_sees_or_answers_a_call(user):
    page, other_tab = Caller(user).open(tools=[PICK]), Caller(user).open(tools=[PICK])
    with scripted_model(call("pick"), "Done."):
        turn = page.say("when?")
        other_tab.joining(page)
        assert "pendingAction" not in str([other_tab.events(), ok(other_tab.get())])
        assert other_tab.events("action:invoke") == []
        assert refusal(other_tab.answer(turn, "Monday")) == (403, "not_your_call")
        assert [event["seq"] for event in other_tab.events()] == [event["seq"] for event in page.events()]
        assert len(page.events("action:invoke")) == 1
        ok(page.answer(turn, "Friday"))
    assert page.events("action:invoke") == []


def test_a_server_call_cannot_be_answered_from_a_page():
    page = Caller().open()
    with scripted_model(call("send_note", to="x")):
        turn = page.say("send")
        forged = {"pendingAction": {"executionId": turn["tools"][0]["id"]}}
        assert refusal(page.answer(forged, "sent")) == (403, "not_your_call")


def test_approval_comes_before_the_hand_over_and_follows_a_reload(user):
    tools = [PICK | {"needsApproval": True}]
    page = Caller(user).open(tools=tools)
    with scripted_model(call("pick"), "Done."):
        turn = page.say("when?")
        assert (turn["status"], page.events("action:invoke")) == ("approval_required", [])
        reloaded = Caller(user).open(tools=tools).joining(page)
        handed = ok(reloaded.decide(turn))
        assert ok(reloaded.answer(handed, "Friday"))["status"] == "done"


def test_an_approval_added_before_the_hand_over_is_still_asked(inbox):
    page = Caller().open(tools=[PICK])
    with scripted_model([call("pick"), call("pick")]):
        turn = page.say("when?")
        InboxTool.objects.filter(name="pick").update(approval="visitor")
        ok(page.answer(turn, 1))
        assert ok(page.get("turn/"))["status"] == "approval_required"


@pytest.mark.parametrize(
    ("more", "told"), [({"interrupted": True}, "unknown"), ({"error": "No dates."}, "No dates.")]
)
def test_a_page_reports_failure_or_interruption(more, told):
    page = Caller().open(tools=[PICK])
    with scripted_model(call("pick"), "Sorry.") as model:
        ok(page.answer(page.say("when?"), success=False, **more))
    assert told in model.results[0]


def test_arguments_are_checked_against_a_client_tools_schema():
    schema = {"type": "object", "properties": {"day": {"enum": ["Friday"]}}, "required": ["day"]}
    page = Caller().open(tools=[PICK | {"parameters": schema}])
    with scripted_model(call("pick", day="Someday"), call("pick", day="Friday")):
        assert page.say("when?")["pendingAction"]["args"] == {"day": "Friday"}


def test_tools_change_in_mid_conversation_and_a_messages_tools_last_one_turn():
    page = Caller().open()
    with scripted_model("a", "b", "c") as model:
        page.say("one", clientTools=[PICK])
        assert "pick" in model.offered
        page.say("two")
        assert "pick" not in model.offered
        ok(page.request("put", "sessions/current/tools/", {"tools": [PICK]}))
        page.say("three")
        assert "pick" in model.offered


def test_a_client_tool_cannot_shadow_a_server_tool():
    shadow = [PICK | {"name": "refund"}]
    assert Caller().try_open(tools=shadow).status_code == 400
    page = Caller().open()
    assert page.try_say("hi", clientTools=shadow).status_code == 400
    assert page.request("put", "sessions/current/tools/", {"tools": shadow}).status_code == 400


@pytest.mark.parametrize(
    ("policy", "offered"), [("any", {"pick", "listed"}), ("listed", {"listed"}), ("none", set())]
)
def test_an_inbox_chooses_which_client_tools_it_accepts(inbox, policy, offered):
    Inbox.objects.update(client_tools=policy)
    InboxTool.objects.create(inbox=inbox, name="listed", enabled=True)
    with scripted_model("Hi.") as model:
        Caller().open(tools=[PICK, PICK | {"name": "listed"}]).say("hi")
    assert model.offered & {"pick", "listed"} == offered


def test_only_so_many_offered_tools_are_noted():
    for page in range(7):
        Caller().open(tools=[PICK | {"name": f"t{page}_{number}"} for number in range(10)])
    assert InboxTool.objects.count() == 50
