from uuid import uuid4

import pytest
from django.contrib.auth.models import Permission

from masheev_django import Chat, MasheevError, decide_approval, signals, tool
from masheev_django.models import Approval, InboxTool
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, ok, refusal, runs

pytestmark = pytest.mark.django_db


def test_an_approved_call_runs_once_with_the_arguments_that_were_shown(user):
    visitor = Caller(user).open()
    with scripted_model(call("refund", order_id=1, amount="10"), "Refunded.") as model:
        turn = visitor.say("refund")
        assert turn["pendingApproval"]["sentence"] == "Refund 10 on order 1?"
        assert runs() == []
        done = ok(visitor.decide(turn, args={"amount": "1000"}))
        assert ok(visitor.decide(turn)) == done
        assert refusal(visitor.decide(turn, False)) == (409, "already_approved")
    assert runs("refund") == [{"order_id": 1, "amount": "10"}]
    assert len(model.requests) == 2
    approval = Approval.objects.get()
    assert (approval.decided_by, approval.outcome) == (user, "succeeded")


def test_declining_one_call_of_a_batch_leaves_the_others():
    batch = [call("echo", text="a"), call("send_note", to="x"), call("echo", text="c")]
    with scripted_model(batch, "Not sent.") as model:
        chat = Chat()
        chat.send("go")
        turn = chat.decline(reason="wrong person")
    assert runs() == ["echo", "echo"]
    assert [each.state for each in turn.tools] == ["succeeded", "declined", "succeeded"]
    assert "nothing was done" in model.results[1]
    assert "wrong person" in model.results[1]


def test_typed_text_is_never_an_approval():
    visitor = Caller().open()
    with scripted_model(call("send_note", to="x"), "Which?") as model:
        turn = visitor.say("send")
        assert visitor.say("yes, but the other one")["content"] == "Which?"
        assert refusal(visitor.decide(turn)) == (409, "already_cancelled")
    assert runs() == []
    assert "was not run" in model.results[0]
    assert visitor.events("approval:decided")[0]["state"] == "cancelled"
    assert ok(visitor.get(f"turn/?turnId={turn['turnId']}"))["status"] == "stopped"


def test_an_expired_approval_cannot_be_given(pass_time):
    visitor = Caller().open()
    with scripted_model(call("send_note", to="x"), "Too late.", "As I said.") as model:
        turn = visitor.say("send")
        pass_time(minutes=16)
        assert refusal(visitor.decide(turn)) == (409, "already_expired")
        visitor.say("well?")
    assert runs() == []
    assert "nobody approved it in time" in model.results[0]
    assert Approval.objects.get().state == "expired"


def test_forged_and_foreign_approvals_change_nothing(user, other_user):
    owner, stranger = Caller(user).open(), Caller(other_user).open()
    with scripted_model(call("send_note", to="x"), "Hi."):
        turn = owner.say("send")
        stranger.say("hi")
        assert refusal(owner.decide({"pendingApproval": {"approvalId": str(uuid4())}}))[0] == 404
        assert refusal(stranger.decide(turn))[0] == 404
        assert refusal(stranger.joining(owner).decide(turn))[0] == 404
    assert (runs(), Approval.objects.get().state) == ([], "pending")


def test_a_visitor_cannot_give_or_read_a_staff_approval(admin_user):
    visitor = Caller(admin_user).open()
    with scripted_model(call("grant_credit", amount=77)):
        turn = visitor.say("credit")
        assert refusal(visitor.decide(turn)) == (403, "staff_only")
        with pytest.raises(MasheevError, match="their own"):
            decide_approval(Approval.objects.get(), by=admin_user, approved=True)
    assert turn["pendingApproval"]["args"] == {}
    assert "credit of 77" not in str(visitor.events())
    assert runs() == []


def test_staff_need_both_permissions(user, other_user, staff, own_tools):
    @tool(needs_approval="staff", approval_permission="auth.change_group")
    def payout() -> str:
        """Pay out."""
        return "paid"

    with scripted_model(call("payout"), "Paid."):
        chat = Chat(user=user)
        chat.send("pay")
        for decider, needed in [(other_user, "decide_approval"), (staff, "change_group")]:
            with pytest.raises(MasheevError, match=needed):
                chat.approve(by=decider)
        staff.user_permissions.add(Permission.objects.get(codename="change_group"))
        assert chat.approve(by=staff).content == "Paid."


def test_staff_cannot_consent_for_the_visitor(admin_user):
    with scripted_model(call("send_note", to="x")), pytest.raises(MasheevError, match="Only the visitor"):
        chat = Chat()
        chat.send("send")
        chat.approve(by=admin_user)


@pytest.mark.parametrize(("approved", "outcome"), [(True, '"granted":5'), (False, "staff declined")])
def test_a_staff_approval_outlives_new_messages_and_then_starts_a_turn(user, staff, approved, outcome):
    with scripted_model(call("grant_credit", amount=5), "Still waiting.", "Settled.") as model:
        chat = Chat(user=user)
        waiting = chat.send("credit")
        assert chat.send("any news?").status == "done"
        assert "Awaiting staff" in model.results[0]
        assert chat.approve(waiting, by=staff, approved=approved).content == "Settled."
    assert outcome in model.requests[-1].history[-1].text
    assert len(runs()) == approved


def test_a_staff_approval_runs_after_logout_with_an_empty_session(user, staff, own_tools):
    seen = []

    @tool(needs_approval="staff")
    def late(ctx) -> None:
        """Run later."""
        seen.append((ctx.user, dict(ctx.session)))

    visitor = Caller(user).open()
    with scripted_model(call("late"), "Done.") as model:
        visitor.say("go")
        visitor.client.logout()
        decide_approval(Approval.objects.get(), by=staff, approved=True)
    assert seen == [(user, {})]
    assert model.offered == set()


def test_a_staff_approval_does_not_run_for_a_disabled_user(user, staff):
    with scripted_model(call("grant_credit", amount=5), "No."):
        Chat(user=user).send("credit")
        type(user).objects.filter(pk=user.pk).update(is_active=False)
        decide_approval(Approval.objects.get(), by=staff, approved=True)
    assert runs() == []


def test_two_refunds_cannot_dodge_the_threshold(user, staff):
    with scripted_model([call("refund", order_id=1, amount="60")] * 2, "Both done."):
        chat = Chat(user=user)
        chat.send("refund twice")
        chat.approve()
        assert chat.approve().pending_approval.approver == "staff"
        assert len(runs()) == 1
        assert chat.approve(by=staff).status == "done"
    assert len(runs()) == 2


@pytest.mark.parametrize("rule", [lambda ctx: 1 / 0, lambda ctx: None])
def test_a_broken_approval_rule_fails_the_call(own_tools, rule):
    ran = []
    tool(public=True, needs_approval=rule, name="risky", description="Take a risk.")(lambda: ran.append(1))
    with scripted_model(call("risky"), "Sorry."):
        assert Chat().send("go").tools[0].state == "failed"
    assert ran == []


def test_an_operator_adds_an_approval_but_cannot_remove_one(inbox, staff):
    InboxTool.objects.create(inbox=inbox, name="send_note", approval="staff")
    with scripted_model(call("send_note", to="x"), "Sent."):
        chat = Chat()
        assert chat.send("send").pending_approval.approver == "visitor"
        assert chat.approve().pending_approval.approver == "staff"
        assert runs() == []
        chat.approve(by=staff)
    assert runs() == ["send_note"]


def test_a_tool_switched_off_while_it_waits_does_not_run(inbox):
    with scripted_model(call("send_note", to="x"), "Sorry."):
        chat = Chat()
        chat.send("send")
        InboxTool.objects.create(inbox=inbox, name="send_note", enabled=False)
        assert chat.approve().tools[0].state == "failed"
    assert runs() == []


def test_a_permission_removed_while_it_waits_stops_the_call(user, own_tools):
    ran = []
    options = {
        "name": "guarded",
        "description": "Act.",
        "permission": "auth.view_group",
        "needs_approval": True,
    }
    tool(**options)(lambda: ran.append(1))
    user.user_permissions.add(Permission.objects.get(codename="view_group"))
    with scripted_model(call("guarded"), "Sorry."):
        chat = Chat(user=user)
        assert chat.send("go").status == "approval_required"
        user.user_permissions.clear()
        chat.approve()
    assert ran == []


def test_stop_wins_over_a_later_approval():
    visitor = Caller().open()
    with scripted_model(call("send_note", to="x")):
        turn = visitor.say("send")
        assert ok(visitor.post("stop"))["status"] == "stopped"
        assert refusal(visitor.decide(turn))[0] == 409
    assert runs() == []


def test_deleting_a_conversation_keeps_its_approvals(user):
    visitor = Caller(user).open()
    with scripted_model(call("grant_credit", amount=5)):
        visitor.say("credit")
    assert visitor.request("delete", f"conversations/{visitor.conversation_id}/").status_code == 204
    approval = Approval.objects.get()
    assert (approval.state, approval.arguments, approval.user) == ("cancelled", {"amount": 5}, user)
    assert refusal(visitor.get())[0] == 404


def test_signals_follow_a_turn_and_a_broken_receiver_undoes_nothing():
    heard = []
    names = ("approval_requested", "approval_decided", "tool_finished", "turn_finished")

    def receiver(signal, **kwargs):
        heard.append(next(name for name in names if getattr(signals, name) is signal))
        raise RuntimeError

    for name in names:
        getattr(signals, name).connect(receiver)
    try:
        with scripted_model(call("send_note", to="x"), "Sent."):
            chat = Chat()
            chat.send("send")
            assert chat.approve().content == "Sent."
    finally:
        for name in names:
            getattr(signals, name).disconnect(receiver)
    assert tuple(heard) == names


def test_staffs_approval_stands_when_the_rule_has_relaxed_since(user, staff, own_tools):
    answers = iter(["staff", True])
    tool(needs_approval=lambda ctx: next(answers), name="payout", description="Pay out.")(lambda: "paid")
    with scripted_model(call("payout"), "Paid."):
        chat = Chat(user=user)
        chat.send("pay")
        assert chat.approve(by=staff).tools[0].state == "succeeded"


def test_one_visitor_cannot_bury_the_staff_queue(user, configure):
    configure(LIMITS={"STAFF_APPROVALS_PER_VISITOR": 2})
    with scripted_model(*[call("grant_credit", amount=1)] * 3, "Sorry.") as model:
        statuses = [Chat(user=user).send("credit").status for _ in range(3)]
    assert statuses == ["approval_required", "approval_required", "done"]
    assert "too many requests" in model.results[0]
