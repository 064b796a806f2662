from contextlib import contextmanager
from datetime import datetime

import pytest

from masheev_django import Chat, MasheevError, ToolContext, decide_approval, tool
from masheev_django.engine.flows import erasure
from masheev_django.engine.steps import visitor_lock
from masheev_django.models import Approval, Session
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, Caller, ok, runs

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("own_tools")]


@pytest.mark.parametrize("approver", [True, "staff"])
@pytest.mark.parametrize(("total_by_then", "expected"), [(36, [36]), (900, [])])
def test_a_call_runs_only_while_its_sentence_is_still_true(user, staff, approver, total_by_then, expected):
    order, paid = {"total": 36}, []

    @tool(needs_approval=approver, confirm=lambda ctx: f"Refund {order['total']}?")
    def refund_all():
        """Refund the whole order."""
        paid.append(order["total"])

    with scripted_model(call("refund_all"), "OK.") as model:
        chat = Chat(user=user)
        chat.send("refund")
        order["total"] = total_by_then
        chat.approve(by=staff if approver == "staff" else None)
    assert paid == expected
    assert ("has changed" in model.results[0]) == (not expected)


def test_approving_on_another_device_runs_the_call_as_it_was_shown(user):
    booked = []

    @tool(needs_approval=True, confirm="Book {when}?")
    def book(ctx: ToolContext, when: datetime):
        """Book a table."""
        booked.append((f"Book {when}?", ctx.session.session_key))

    laptop = Caller(user).open(timeZone="Europe/Paris")
    with scripted_model(call("book", when="2030-01-01T15:00"), "Booked."):
        turn = laptop.say("book")
        ok(Caller(user).open(timeZone="Asia/Tokyo").joining(laptop).decide(turn))
    assert booked == [(turn["pendingApproval"]["sentence"], laptop.client.session.session_key)]


def test_a_request_can_be_approved_after_signing_in_again(user):
    before = Caller(user).open()
    with scripted_model(call("refund", order_id=1, amount="10"), "Refunded."):
        turn = before.say("refund")
        before.client.logout()
        ok(Caller(user).open().joining(before).decide(turn))
    assert runs() == ["refund"]


def test_housekeeping_spares_the_sessions_that_a_waiting_turn_needs(user, staff, inbox, pass_time):
    inbox.tools.create(name="grant_credit", approval="visitor")
    first = Caller(user).open()
    with scripted_model(call("grant_credit", amount=5), "Granted."):
        turn = first.say("credit")
        ok(Caller(user).open().joining(first).decide(turn))
        Caller(user).open()
        pass_time(days=2)
        erasure.delete_expired()
        decide_approval(Approval.objects.get(state="pending"), by=staff, approved=True)
    assert Session.objects.count() == 2
    assert ok(Caller(user).open().joining(first).get())["turn"]["content"] == "Granted."


def test_a_rule_sees_the_user_as_the_previous_call_left_them(user, monkeypatch):
    @tool(needs_approval=lambda ctx: "staff" if ctx.user.last_name == "refunded" else False)
    def goodwill():
        """Give a refund."""

    def enter_as_the_previous_call_leaves(gate, enter=visitor_lock.VisitorLock.enter):
        type(user).objects.update(last_name="refunded")
        return enter(gate)

    monkeypatch.setattr(visitor_lock.VisitorLock, "enter", enter_as_the_previous_call_leaves)
    with scripted_model(call("goodwill"), "Done."):
        assert Chat(user=user).send("again").status == "approval_required"


@pytest.mark.parametrize("answer", ["false", "no", 1, None])
def test_only_true_or_false_decides(user, staff, answer):
    with scripted_model(call("grant_credit", amount=5), "Done."):
        request = Chat(user=user).send("credit").pending_approval
        with pytest.raises(MasheevError, match="approved"):
            decide_approval(request.approval_id, by=staff, approved=answer)
    assert Approval.objects.get().state == "pending"


def test_a_messages_tool_cannot_drop_the_approval_of_the_sessions():
    visitor = Caller().open(tools=[PICK | {"needsApproval": True}])
    with scripted_model(call("pick")):
        assert visitor.say("pick", clientTools=[PICK])["status"] == "approval_required"


def test_a_permission_function_runs_inside_around_tool(user, configure):
    tenants = []

    @contextmanager
    def in_tenant(ctx):
        tenants.append("north")
        yield
        tenants.pop()

    configure(AROUND_TOOL=in_tenant)
    tool(permission=lambda ctx: tenants == ["north"], name="stock", description="Count stock.")(lambda: 7)
    with scripted_model(call("stock"), "Seven."):
        assert Chat(user=user).send("count").tools[0].state == "succeeded"
