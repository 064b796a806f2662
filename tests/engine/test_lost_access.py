"""What happens to waiting requests when a key is revoked, or a user is disabled or deleted."""

from contextlib import suppress

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection, models, transaction
from django.db.models.signals import post_save, pre_delete
from django.utils import timezone

from masheev_django import Chat, decide_approval, engine, signals
from masheev_django.engine.base.hub import hub
from masheev_django.engine.delivery import waiting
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


@pytest.fixture
def heard(monkeypatch):
    heard = []

    def receiver(approval, **kwargs):
        heard.append(approval.state)

    monkeypatch.setattr(hub, "publish", lambda commit: heard.append("events"))
    signals.approval_decided.connect(receiver)
    yield heard
    signals.approval_decided.disconnect(receiver)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("ending", [revoke, ApiKey.delete, disable, lambda key: key.user.delete()])
def test_a_loss_of_access_is_announced_only_when_the_site_commits_it(key, request, ending):
    with scripted_model(call("grant_credit", amount=5)):
        key.program.say("credit")
    heard, revocations = request.getfixturevalue("heard"), hub.revocations
    with suppress(ZeroDivisionError), transaction.atomic():
        ending(ApiKey.objects.get())
        raise ZeroDivisionError
    with transaction.atomic():
        ending(ApiKey.objects.get())
        assert (heard, hub.revocations) == ([], revocations)
    assert heard == ["cancelled", "events"] and hub.revocations > revocations


@pytest.mark.django_db(transaction=True)
@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only there does a turn join the transaction.")
def test_a_turn_runs_inside_the_sites_transaction_and_is_announced_after_it(user, staff, heard, monkeypatch):
    monkeypatch.setattr(waiting, "_LOOK_AGAIN_SECONDS", 3600)  # so that it ends only if it is woken
    with scripted_model(call("grant_credit", amount=5), "Done."), transaction.atomic():
        (chat := Chat(user=user)).send("credit")
        assert (chat.approve(by=staff).content, heard) == ("Done.", [])
    assert "approved" in heard and "events" in heard


@pytest.fixture
def subclasses(transactional_db):
    """A child of the user model with a key of its own, and a proxy."""

    class Courier(User):
        number = models.AutoField(primary_key=True)

        class Meta:
            app_label = "site"

    class Member(User):
        class Meta:
            app_label, proxy = "site", True

    receivers = {post_save: engine.on_user_saved, pre_delete: engine.on_user_deleted}
    for model in (Courier, Member):
        for signal, receiver in receivers.items():
            signal.connect(receiver, sender=model)
    with connection.schema_editor() as editor:
        editor.create_model(Courier)
    yield Courier, Member
    with connection.schema_editor() as editor:
        editor.delete_model(Courier)
    for model in (Courier, Member):
        for signal, receiver in receivers.items():
            signal.disconnect(receiver, sender=model)
        del apps.all_models["site"][model._meta.model_name]
    apps.clear_cache()


@pytest.mark.django_db(transaction=True)
def test_a_subclass_of_the_user_model_stands_for_its_own_user(subclasses, user):
    courier_model, member_model = subclasses
    courier = courier_model.objects.create(username="courier", number=user.pk)
    seller = courier_model.objects.create(username="seller", number=courier.id)
    with scripted_model(*[call("grant_credit", amount=5)] * 3):
        for each in (user, courier, User.objects.get(username="seller")):
            Chat(user=each).send("credit")

    def visitors(**filters):
        return {int(each.visitor.removeprefix("user:")) for each in Conversation.objects.filter(**filters)}

    mine, couriers, sellers = user.pk, courier.id, seller.id
    courier.is_active = False
    courier.save()
    assert visitors(open_call_count=1) == {mine, sellers}
    seller.delete(keep_parents=True)
    assert visitors() == {mine, couriers, sellers}
    courier.delete()
    assert visitors() == {mine, sellers}
    member_model.objects.get(pk=mine).delete()
    assert visitors() == {sellers} and not Session.objects.filter(visitor=f"user:{mine}").exists()
