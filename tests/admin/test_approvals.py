from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
import requests
from django.contrib.admin.models import LogEntry
from django.utils import timezone

from masheev_django import tool
from masheev_django.models import ApiKey, Approval, Conversation, Event, ToolCall
from masheev_django.testing import call, scripted_model
from masheev_django.tools import registry
from tests import support
from tests.api.client import Caller
from tests.site.models import Entry

from .pages import Page, listed, log, read, url

pytestmark = pytest.mark.django_db


def decide(client, approval, decision, reason=""):
    data = {"decision": decision, "reason": reason}
    return client.post(url("approval_decide", approval.pk), data, follow=True)


def test_the_queue_holds_what_waits_for_staff_oldest_first(admin_client, ask_staff, talk):
    first, decided, last = ask_staff(1), ask_staff(2), ask_staff(3)
    talk("Note", call("send_note", to="x"))
    with scripted_model("Done."):
        decide(admin_client, decided, "approve")
    assert listed(admin_client, "approval") == [first, last]
    assert "Grant a credit of 1? amount: 1 customer" in read(admin_client, "approval_changelist")
    assert listed(admin_client, "approval", show="approved") == [decided]
    assert len(listed(admin_client, "approval", show="all")) == 4


def test_the_transcript_is_shown_to_whoever_may_decide_or_read_it(staff, ask_staff):
    approval = ask_staff()
    text = read(staff("decide_approval"), "approval_change", approval.pk)
    for part in ("Grant a credit of 5?", "amount 5", "Customer customer", "A credit, please"):
        assert part in text
    assert "A credit, please" not in read(staff("view_approval"), "approval_change", approval.pk)


def test_approving_runs_the_call_once_and_a_later_decision_changes_nothing(staff, ask_staff):
    approval, first, second = ask_staff(), staff("decide_approval", name="first"), staff("decide_approval")
    with scripted_model("Granted."):
        assert (
            "Approved, and it succeeded: Grant a credit of 5?"
            in Page(decide(first, approval, "approve")).text
        )
    for decision in ("approve", "decline"):
        text = Page(decide(second, approval, decision, "No")).text
        assert "already closed" in text and "Approved by first" in text
    assert Entry.objects.get().username == "customer"
    assert log() == ["Approved."]


@pytest.mark.parametrize("decision", ["approve", ""])
def test_a_request_whose_tool_has_changed_says_so_and_is_cancelled(admin_client, ask_staff, decision):
    approval = ask_staff()
    with registry.isolated(empty=True):
        tool(name="grant_credit", description="Grant dollars.", needs_approval="staff")(lambda: None)
        text = read(admin_client, "approval_change", approval.pk)
        assert "changed after this request was made. It can no longer be approved" in text
        with scripted_model("I must ask again.") as model:
            text = Page(decide(admin_client, approval, decision)).text
    assert "nothing was done" in text and "Not run The tool" in text and "Approved" not in text
    assert "has changed" in model.results[0]
    assert (Approval.objects.get().state, log()) == ("cancelled", ["Cancelled."])


def test_revoking_a_key_takes_its_requests_out_of_the_queue(admin_client, inbox, user):
    key, secret = ApiKey.issue(inbox=inbox, user=user)
    with scripted_model(call("grant_credit", amount=5)):
        Caller().open({"authorization": f"Bearer {secret}"}).say("credit")
        admin_client.post(url("apikey_revoke", key.pk))
    assert listed(admin_client, "approval") == []
    assert "was revoked" in read(admin_client, "approval_change", Approval.objects.get().pk)


def test_declining_needs_a_reason_which_the_model_hears(admin_client, ask_staff):
    approval = ask_staff()
    assert "Say why" in Page(decide(admin_client, approval, "decline", "  ")).text
    assert "valid choice" in Page(decide(admin_client, approval, "maybe")).text
    with scripted_model("Sorry.") as model:
        decide(admin_client, approval, "decline", "Outside the policy")
    assert "Outside the policy" in str(model.requests[0].history)
    assert "Outside the policy" in read(admin_client, "approval_change", approval.pk)
    assert not Entry.objects.exists()


def test_nobody_decides_their_own_request_a_visitors_or_one_that_needs_more(staff, ask_staff, talk):
    client = staff("decide_approval")
    own, special = ask_staff(user=client.user), ask_staff()
    Approval.objects.filter(pk=special.pk).update(permission="auth.change_user")
    talk("Note", call("send_note", to="x"))
    for approval, why in [
        (own, "their own request"),
        (special, "auth.change_user"),
        (Approval.objects.get(approver="visitor"), "Only the visitor"),
    ]:
        assert why in read(client, "approval_change", approval.pk)
        assert decide(client, approval, "approve").status_code == 403
    assert not Entry.objects.exists()


def test_a_request_past_its_deadline_cannot_be_approved(admin_client, ask_staff):
    approval = ask_staff()
    past = timezone.now() - timedelta(seconds=1)
    ToolCall.objects.update(deadline=past)
    Conversation.objects.update(due_at=past)
    assert "already closed" in Page(decide(admin_client, approval, "approve")).text
    assert not Entry.objects.exists()


def test_two_people_deciding_at_once_in_two_processes_get_one_outcome(serve, model, staff, user):
    atomic = {"default": {"ATOMIC_REQUESTS": True}}
    servers = [serve(DATABASES=atomic), serve(DATABASES=atomic, wsgi=True)]
    browsers = [requests.Session(), requests.Session()]
    for browser, server in zip(browsers, servers, strict=True):
        browser.trust_env = False
        browser.get(server.login_url(staff("decide_approval").user), timeout=30)
    together = Barrier(2)

    def send(side, approval_id):
        browser, address = browsers[side], servers[side].url + url("approval_decide", approval_id)
        data = {"decision": ("approve", "decline")[side], "reason": "No"}
        together.wait(30)
        return browser.post(address, data, headers={"X-CSRFToken": browser.cookies["csrftoken"]}, timeout=60)

    for amount in range(4):
        model.script(support.call("grant_credit", amount=amount))
        approval_id = servers[0].visitor(user).say("Credit")["pendingApproval"]["approvalId"]
        with ThreadPoolExecutor(2) as pool:
            pages = [Page(answer).text for answer in pool.map(send, (0, 1), [approval_id] * 2)]
        support.wait_until(lambda: not Conversation.objects.exclude(status="done").exists())
        approved = Approval.objects.get(pk=approval_id).state == "approved"
        assert ["already closed" in page for page in pages] == [not approved, approved]
        assert Entry.objects.filter(data__amount=amount).count() == approved
        assert LogEntry.objects.filter(object_id=approval_id).count() == 1


def test_a_call_that_fails_after_approval_is_not_shown_as_a_success(staff, inbox, talk, ask_staff):
    client, good = staff("decide_approval"), ask_staff()
    inbox.tools.create(name="broken", approval="staff")
    talk("Go", call("broken", politely=True))
    bad = Approval.objects.get(tool_name="broken")
    with scripted_model("Done.", "Sorry."):
        decide(client, good, "approve")
        response = decide(client, bad, "approve")
    assert [(message.level_tag, message.message) for message in response.context["messages"]] == [
        ("error", "Approved, but it failed: broken")
    ]
    assert "Outcome Failed That is out of stock." in Page(response).text
    text = read(client, "approval_changelist", show="approved")
    assert text.index(" Failed ") < text.index(" Succeeded ")
    assert listed(client, "approval", show="failed") == [bad]


def test_approving_a_page_from_before_the_visitors_last_message_asks_again(admin_client, talk):
    chat = talk("A credit, please", call("grant_credit", amount=5))
    approval = Approval.objects.get()
    stale = Page(admin_client.get(url("approval_change", approval.pk)))
    with scripted_model("Noted."):
        chat.send("Do NOT refund")
    assert "since this request was made: Do NOT refund" in read(admin_client, "approval_live", approval.pk)
    address = url("approval_decide", approval.pk)
    asked = Page(admin_client.post(address, stale.filled({"decision": "approve", "reason": "Typed"})))
    assert "Nothing was approved" in asked.text and "Do NOT refund" in asked.text
    assert asked.fields["reason"] == "Typed" and not Entry.objects.exists()
    with scripted_model("Granted."):
        admin_client.post(address, asked.filled({"decision": "approve"}))
    assert Entry.objects.count() == 1


def test_what_is_typed_before_approving_is_kept_from_the_visitor(admin_client, ask_staff):
    approval = ask_staff()
    assert "kept as a private note" in read(admin_client, "approval_change", approval.pk)
    with scripted_model("Granted.") as model:
        decide(admin_client, approval, "approve", "Looks like fraud")
    told = [model.requests, list(Event.objects.values_list("frame")), list(Approval.objects.values())]
    assert "fraud" not in str(told)
    assert "Looks like fraud" in read(admin_client, "conversation_change", approval.conversation_id)
