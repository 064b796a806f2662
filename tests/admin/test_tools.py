from datetime import timedelta
from typing import Literal

import pytest
from django.db.models import F
from pydantic import BaseModel

from masheev_django import tool, view_tool
from masheev_django.engine.toolsets.client import MOST_RECORDED_CLIENT_TOOLS
from masheev_django.models import InboxTool, ToolCall
from masheev_django.testing import call, scripted_model
from masheev_django.tools import registry
from tests import support
from tests.site.models import Entry

from .pages import Page, log, read, save_inbox, url


def client_tool(name, **fields):
    return {"name": name, "description": "From the page.", "parameters": {}, **fields}


@pytest.fixture
def offered(talk):
    """What the model is offered when a page brings these client tools."""

    def offered(*names):
        request = talk(tools=[client_tool(name) for name in names]).model.requests[0]
        return {spec.name: spec.description for spec in request.tools}

    return offered


def test_every_kind_of_tool_is_in_one_readable_table(admin_client, inbox, talk):
    class Address(BaseModel):
        city: str

    talk(tools=[client_tool("pick", parameters={"properties": {"day": {"format": "date"}, "odd": True}})])
    with registry.isolated():

        @tool(permission="auth.view_user", needs_approval="staff")
        def ship(to: Address, speed: Literal["slow", "fast"], boxes: list[int] | None = None):
            """Ship it.

            Args:
                speed: How soon.
            """

        view_tool("admin:auth_group_changelist", name="groups", description="List the groups.")
        text = read(admin_client, "inbox_change", inbox.pk)
    assert "ship function Ship it. to object to.city text" in text
    assert 'speed "slow" or "fast": How soon. boxes list of whole number, optional' in text
    assert "Signed-in visitors with auth.view_user Staff" in text
    assert "groups view List the groups." in text
    assert "pick client From the page. day date, optional odd anything, optional" in text


def test_a_switch_applies_to_the_next_call_and_is_logged(admin_client, inbox, talk, offered):
    save_inbox(admin_client, inbox, {"tool-echo-enabled": False})
    assert "echo" not in offered()
    assert talk("Echo", call("echo", text="x"), "No.").turn.tools[0].state == "failed"
    assert not Entry.objects.exists()
    save_inbox(admin_client, inbox, {"tool-echo-enabled": "on"})
    assert "echo" in offered()
    assert log() == ["Changed switch (off) for tool “echo”.", "Changed switch (on) for tool “echo”."]


def test_a_tool_switched_off_while_its_request_waits_does_not_run(admin_client, inbox, ask_staff):
    approval = ask_staff()
    save_inbox(admin_client, inbox, {"tool-grant_credit-enabled": False})
    with scripted_model("Sorry."):
        admin_client.post(url("approval_decide", approval.pk), {"decision": "approve"})
    assert not Entry.objects.exists()
    assert "Outcome Failed" in read(admin_client, "approval_change", approval.pk)


def test_an_approval_a_description_and_a_timeout_can_be_set_and_taken_back(
    admin_client, inbox, talk, offered
):
    changes = {
        "tool-echo-approval": "visitor",
        "tool-echo-description": "Say it.",
        "tool-echo-timeout": "7.5",
    }
    save_inbox(admin_client, inbox, changes)
    assert offered()["echo"] == "Say it."
    chat = talk("Echo", call("echo", text="x"))
    assert chat.turn.pending_approval.approver == "visitor"
    with scripted_model("Done."):
        chat.approve()
    assert ToolCall.objects.get().timeout == 7.5

    save_inbox(admin_client, inbox, dict.fromkeys(changes, ""))
    assert offered()["echo"] == "Repeat the text."
    assert talk("Echo", call("echo", text="x"), "Done.").turn.status == "done"


def test_a_stale_page_leaves_alone_what_changed_since_it_was_opened(admin_client, inbox, offered):
    stale = Page(admin_client.get(url("inbox_change", inbox.pk)))
    save_inbox(admin_client, inbox, {"tool-refund-enabled": False})
    with registry.isolated():
        tool(name="deployed_since", description="New.")(lambda: None)
        admin_client.post(url("inbox_change", inbox.pk), stale.filled({"tool-refund-timeout": "5"}))
        assert "deployed_since" in offered() and "refund" not in offered()
    assert inbox.tools.get().timeout == 5


def test_a_tool_that_left_the_code_shows_as_missing_and_a_made_up_one_does_not(admin_client, inbox, talk):
    talk("Go", [call("whoami"), call("made_up")], "Done.")
    save_inbox(admin_client, inbox, {"tool-echo-enabled": False})
    with registry.isolated(empty=True):
        text = read(admin_client, "inbox_change", inbox.pk)
        assert "echo missing" in text and "whoami missing" in text and "made_up" not in text
        save_inbox(admin_client, inbox, {})
        assert inbox.tools.get().enabled is False
        save_inbox(admin_client, inbox, {"tool-echo-forget": "on"})
    assert not inbox.tools.exists()


def test_recent_calls_failures_and_median_time(admin_client, inbox, talk):
    talk(
        "Go", [call("broken", politely=True), *(call("echo", text=str(ms)) for ms in (10, 20, 900))], "Done."
    )
    for ms in (10, 20, 900):
        took = F("started_at") + timedelta(milliseconds=ms)
        ToolCall.objects.filter(arguments={"text": str(ms)}).update(finished_at=took)
    text = read(admin_client, "inbox_change", inbox.pk)
    assert "3 0 20 ms grant_credit" in text
    assert "Add staff 1 1 " in text.partition("echo function")[0]

    for late, failures in (({"success": True}, 0), ({"success": False}, 3)):
        ToolCall.objects.filter(name="echo").update(state="unknown", late_result=late)
        assert f"3 {failures} 20 ms grant_credit" in read(admin_client, "inbox_change", inbox.pk)


def test_an_inbox_accepts_any_client_tools_only_the_listed_or_none(admin_client, inbox, offered):
    names = {"cart", "theme", "later"}
    assert offered("cart", "theme").keys() & names == {"cart", "theme"}
    save_inbox(admin_client, inbox, {"tool-theme-enabled": "false"})
    assert offered(*names - {"later"}).keys() & names == {"cart"}

    save_inbox(admin_client, inbox, {"client_tools": "listed", "list_client_tools": "later"})
    assert "later client No page has offered it yet." in read(admin_client, "inbox_change", inbox.pk)
    assert offered(*names).keys() & names == {"later"}
    assert "later client From the page." in read(admin_client, "inbox_change", inbox.pk)

    save_inbox(admin_client, inbox, {"client_tools": "none"})
    assert not offered(*names).keys() & names


def test_forgetting_a_client_tool_makes_room_in_the_bounded_list(admin_client, inbox, offered):
    for batch in range(MOST_RECORDED_CLIENT_TOOLS // 10):
        offered(*(f"junk{batch}_{number}" for number in range(10)))
    offered("cart")
    assert InboxTool.objects.count() == MOST_RECORDED_CLIENT_TOOLS
    save_inbox(admin_client, inbox, {"tool-junk0_0-forget": "on"})
    offered("cart")
    text = read(admin_client, "inbox_change", inbox.pk)
    assert "cart client" in text and "junk0_0" not in text


def test_a_viewer_sees_the_table_without_its_controls(staff, inbox):
    page = Page(staff("view_inbox").get(url("inbox_change", inbox.pk)))
    assert "On echo function Repeat the text." in page.text
    assert not any(name.startswith("tool-") for name in page.fields)


def test_a_switch_reaches_another_process_in_the_middle_of_a_turn(server, model, admin_client, inbox):
    gate = support.Gate(after=1)
    model.script(support.call("echo", text="before"), "Done.")
    visitor = server.visitor()
    visitor.say("Echo")
    model.script(support.say("One moment", calls=[("echo", {"text": "after"})], gate=gate))
    visitor.say("Again", wait=0)
    gate.wait()
    save_inbox(admin_client, inbox, {"tool-echo-enabled": False})
    gate.release()
    support.wait_until(lambda: visitor.transcript()["turn"]["status"] == "done")
    assert [call.state for call in ToolCall.objects.all()] == ["succeeded", "failed"]
    assert Entry.objects.get().data == {"text": "before"}
