"""What happens to waiting requests when a key is revoked, or a user is disabled or deleted."""

import pytest
from django.db import transaction
from django.utils import timezone

from masheev_django import Chat, decide_approval
from masheev_django.models import ApiKey, Approval, Conversation, Session
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, runs

pytestmark = pytest.mark.django_db


def revoke(key):
    key.revoked_at = timezone.now()
    key.save()


def disable(key):
    key.user.is_active = False
    key.user.save()


@pytest.fixture
def key(inbox, user):
    key, secret = ApiKey.issue(inbox=inbox, user=user)
    key.program = Caller().open({"authorization": f"Bearer {secret}"})
    return key


@pytest.mark.parametrize("moved_on", [False, True])
@pytest.mark.parametrize(
    ("ending", "voided"),
    [(revoke, "key_revoked"), (ApiKey.delete, "key_revoked"), (disable, "user_disabled")],
)
def test_waiting_requests_are_cancelled_without_asking_the_model(key, other_user, ending, voided, moved_on):
    with scripted_model(*[call("grant_credit", amount=5)] * 2, "Still waiting."):
        Chat(user=other_user).send("credit")
        key.program.say("credit")
        if moved_on:
            key.program.say("any news?")
    ending(key)
    states = Approval.objects.order_by("created_at").values_list("state", "voided")
    assert list(states) == [("pending", ""), ("cancelled", voided)]
    conversation = Conversation.objects.get(pk=key.program.conversation_id)
    assert (conversation.in_turn, conversation.queued_message_count, conversation.due_at) == (False, 0, None)


def test_revoking_a_key_spares_what_its_user_asked_for_elsewhere(key, user):
    with scripted_model(call("grant_credit", amount=5)):
        Chat(user=user).send("credit")
    revoke(key)
    assert Approval.objects.get().state == "pending"


def test_a_key_that_was_revoked_without_a_signal_still_runs_nothing(key, staff):
    with scripted_model(call("grant_credit", amount=5), "Sorry."):
        key.program.say("credit")
        ApiKey.objects.update(revoked_at=timezone.now())
        decide_approval(Approval.objects.get(), by=staff, approved=True)
    assert (runs(), Approval.objects.get().voided) == ([], "key_revoked")


@pytest.mark.parametrize("in_bulk", [False, True])
def test_deleting_a_user_erases_them(key, user, staff, in_bulk):
    steps = call("refund", order_id=1, amount="10"), "Done.", call("grant_credit", amount=5), "Done."
    with scripted_model(*steps, call("grant_credit", amount=6)):
        (chat := Chat(user=user)).send("refund")
        chat.approve()
        chat.send("credit")
        chat.approve(by=staff)
        key.program.say("credit")
    (type(user).objects.filter(pk=user.pk) if in_bulk else user).delete()
    approvals = Approval.objects.order_by("created_at")
    assert list(approvals.values_list("visitor", "arguments", "sentence")) == [("", {}, "")] * 3
    kept = [("approved", ""), ("approved", "support"), ("cancelled", "")]
    assert list(approvals.values_list("state", "decided_by_name")) == kept
    assert not (Conversation.objects.exists() or Session.objects.exists())


@pytest.mark.django_db(transaction=True)
def test_a_deletion_that_is_rolled_back_erases_nothing(user):
    with scripted_model(call("grant_credit", amount=5)):
        Chat(user=user).send("credit")
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        user.delete()
        raise ZeroDivisionError
    assert Approval.objects.values_list("state", "arguments").get() == ("pending", {"amount": 5})
    assert Conversation.objects.get().status == "approval_required"
