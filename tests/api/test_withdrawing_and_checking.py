from django.contrib.sessions.models import Session as DjangoSession

from masheev_django import decide_approval
from masheev_django.models import Approval
from masheev_django.testing import call, scripted_model

from .client import Caller, ok, refusal, runs


def withdraw(visitor, turn):
    return visitor.post("withdraw", {"approvalId": turn["pendingApproval"]["approvalId"]})


def check(visitor):
    """As a page of the site's asks."""
    return visitor.request("get", "sessions/current/", x_masheev_token=visitor.token)


def test_only_its_visitor_withdraws_a_request_and_the_model_is_told(user, other_user):
    visitor = Caller(user).open()
    with scripted_model(call("grant_credit", amount=5), "Withdrawn.") as model:
        turn = visitor.say("Credit, please")
        stranger = Caller(other_user).open().joining(visitor)
        assert refusal(withdraw(stranger, turn)) == (404, "unknown_conversation")
        assert [ok(withdraw(visitor, turn))["content"] for _ in range(2)] == ["Withdrawn."] * 2
    assert "the user withdrew the request" in model.results[0]
    assert (Approval.objects.get().state, runs()) == ("cancelled", [])


def test_a_request_that_outlived_its_turn_can_be_withdrawn_until_it_is_decided(user, admin_user):
    visitor = Caller(user).open()
    credit = call("grant_credit", amount=5)
    with scripted_model(credit, credit, "Withdrawn.", "Granted."):
        first, second = visitor.say("Credit, please"), visitor.say("And another")
        ok(withdraw(visitor, first))
        decide_approval(Approval.objects.get(state="pending"), by=admin_user, approved=True)
        assert refusal(withdraw(visitor, second)) == (409, "already_approved")
    assert runs() == ["grant_credit"]


def test_a_session_says_whether_it_stands_and_how_it_ended(user):
    everyone = guest, leaving, expiring, forgetting = [
        Caller(each).open() for each in (None, user, user, user)
    ]
    assert [check(each).status_code for each in everyone] == [204] * 4
    guest.client.force_login(user)
    leaving.client.get("/logout/")
    DjangoSession.objects.filter(pk=expiring.client.session.session_key).delete()
    forgetting.client.cookies.clear()
    codes = [refusal(check(each))[1] for each in everyone]
    assert codes == ["session_ended", "signed_out", "session_ended", "session_ended"]
    assert forgetting.request("get", "sessions/current/").status_code == 204  # a program needs no cookies
