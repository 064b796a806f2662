from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.urls import reverse
from django.utils import timezone

from masheev_django.models import ApiKey, Approval, Conversation, Inbox, Message, Session
from masheev_django.testing import call, scripted_model
from tests.support import wait_until

from .pages import Page, listed, log, read, save_inbox, url

pytestmark = pytest.mark.django_db


def test_an_export_has_all_of_one_visitors_data_and_no_secrets(
    admin_client, talk, ask_staff, user, other_user
):
    talk("Mine", call("echo", text="ping"), "Pong.")
    ask_staff()
    talk("Theirs", user=other_user)
    found = Page(admin_client.get(url("conversation_visitor"), {"q": " CUSTOMER "}))
    assert "Conversations 2 Approvals 1 Sessions 2" in found.text
    response = admin_client.post(url("conversation_visitor_export"), found.fields)
    data = response.json()
    messages = data["conversations"][0]["messages"]
    assert [message["content"] for message in messages] == ["Mine", "", "Pong."]
    assert messages[1]["calls"][0]["result"]["data"] == {"echo": "ping"}
    assert data["approvals"][0]["sentence"] == "Grant a credit of 5?"
    assert response["Content-Disposition"] == f'attachment; filename="user-{user.pk}.json"'
    session = Session.objects.filter(user=user).first()
    for secret in ("Theirs", session.token_hash, session.django_session_key, session.password_stamp):
        assert secret not in response.text
    assert log() == [f"Exported the data of user:{user.pk}."]


def test_erasing_asks_first_and_leaves_none_of_their_words_anywhere(admin_client, talk, user, other_user):
    mine = talk("Private words", call("refund", order_id=987654, amount=500)).conversation
    with scripted_model("Sorry."):
        decision = {"decision": "decline", "reason": "Private reason"}
        admin_client.post(url("approval_decide", Approval.objects.get().pk), decision)
    admin_client.post(url("conversation_reply", mine.pk), {"content": "Private reply"})
    theirs = talk("Theirs", user=other_user).conversation

    request = {"visitor": mine.visitor}
    assert "cannot be undone" in Page(admin_client.post(url("conversation_visitor_erase"), request)).text
    assert Conversation.objects.count() == 2
    admin_client.post(url("conversation_visitor_erase"), {**request, "confirm": ""})
    assert listed(admin_client, "conversation") == [theirs]
    left = str([list(model.objects.values()) for model in (Message, Approval, LogEntry)])
    assert "Private" not in left and "order 987654" not in left
    assert "Declined by admin" in read(admin_client, "approval_changelist", show="all")
    assert "Nothing is held" in read(admin_client, "conversation_visitor", q="customer")
    assert admin_client.post(url("conversation_visitor_export"), {"visitor": ""}).status_code == 404
    assert log()[-1] == f"Erased the data of user:{user.pk}."


def test_a_superuser_can_delete_a_user_who_has_chatted(admin_client, inbox, ask_staff, user, configure):
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.filter(slug="default"))
    Inbox.objects.create(slug="other").tools.create(name="grant_credit", enabled=True)
    approval = ask_staff()
    ask_staff(inbox="other")
    ApiKey.issue(inbox=inbox, user=user)
    address = reverse("admin:auth_user_delete", args=[user.pk])
    assert "A credit, please" in Page(admin_client.get(address)).text
    assert admin_client.post(address, {"post": "yes"}).status_code == 302
    assert not any(model.objects.exists() for model in (Conversation, Session, ApiKey))
    assert listed(admin_client, "approval") == []
    assert "Customer Removed" in read(admin_client, "approval_change", approval.pk)


def test_a_server_applies_retention_only_where_it_is_set_and_clears_sessions(
    serve, admin_client, inbox, talk
):
    Inbox.objects.create(slug="keeps")
    old, recent, kept = talk().conversation, talk().conversation, talk(inbox="keeps").conversation
    long_ago = timezone.now() - timedelta(days=31)
    Conversation.objects.filter(pk__in=[old.pk, kept.pk]).update(updated_at=long_ago)
    old_session = old.turns.get().session_id
    Session.objects.filter(pk=old_session).update(expires_at=long_ago)
    save_inbox(admin_client, inbox, {"retention_days": "30"})

    serve().visitor()
    wait_until(lambda: not Conversation.objects.filter(pk=old.pk).exists(), timeout=90)
    assert set(Conversation.objects.all()) == {recent, kept}
    assert not Session.objects.filter(pk=old_session).exists()
    assert Session.objects.filter(pk=recent.turns.get().session_id).exists()


def test_a_visitor_is_found_by_whatever_the_admin_shows_of_them(admin_client, talk, user, other_user):
    guest = talk(user=None).conversation
    talk(), talk(user=other_user)
    key = guest.visitor.removeprefix("anonymous:")
    for query in (f"Anonymous {key[:6]}", f"anonym {key[:6].upper()}", key[:6], guest.visitor, guest.pk):
        assert f"Visitor id {guest.visitor} " in read(admin_client, "conversation_visitor", q=query), query
    for account in (user, other_user):
        account.email = "family@shop.example"
        account.save()
    text = read(admin_client, "conversation_visitor", q="Family@shop.example")
    assert (
        "Several visitors match" in text and f"user:{user.pk} " in text and f"user:{other_user.pk} " in text
    )
    assert "Nothing is held" in read(admin_client, "conversation_visitor", q="nobody@shop.example")
