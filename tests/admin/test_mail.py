import pytest
from django.utils import translation

from masheev_django import notifications
from masheev_django.models import Approval, Conversation, Inbox
from masheev_django.testing import call, scripted_model

from .pages import url

STAFF = ["support@shop.example", "lead@shop.example"]


@pytest.fixture(autouse=True)
def _notified(inbox):
    Inbox.objects.update(name="Shop", notify_emails=STAFF, handoff_allowed=True)


@pytest.fixture
def post(client, user):
    """Posts to the HTTP API as the customer, over HTTPS."""
    client.force_login(user)
    headers = {"Host": "shop.localhost"}

    def post(path, body):
        response = client.post(f"/masheev/api/{path}", body, "application/json", secure=True, headers=headers)
        assert response.status_code < 300, response.content
        return response

    headers["Authorization"] = f"Bearer {post('sessions/', {'inboxId': 'default'}).json()['token']}"
    return post


def ask_for_credit(post):
    with scripted_model(call("grant_credit", amount=98765)):
        post("conversations/", {"messages": [{"role": "user", "content": "Private\nBcc: x@y.example"}]})


def test_a_staff_request_mails_a_link_and_nothing_that_the_visitor_said(post, mailoutbox):
    ask_for_credit(post)
    (mail,) = mailoutbox
    assert (mail.to, mail.subject) == (STAFF, "[Shop] A request waits for approval")
    link = f"https://shop.localhost{url('approval_change', Approval.objects.get().pk)}"
    assert link in mail.body and "grant_credit" in mail.body
    assert "Private" not in mail.message().as_string() and "98765" not in mail.body.replace(link, "")


def test_a_host_that_the_visitor_could_choose_is_left_out_of_the_link(post, mailoutbox, settings):
    settings.ALLOWED_HOSTS = ["*"]
    ask_for_credit(post)
    assert "shop.localhost" not in mailoutbox[0].body and "/admin/masheev/approval/" in mailoutbox[0].body


def test_a_handoff_mails_once_however_often_it_is_asked_for(post, mailoutbox):
    conversation = post("conversations/", {}).json()["conversationId"]
    for requested in (True, False, True):
        post(f"conversations/{conversation}/handoff/", {"requested": requested})
    (mail,) = mailoutbox
    assert mail.subject == "[Shop] A visitor waits for a person"
    assert f"https://shop.localhost{url('conversation_change', Conversation.objects.get().pk)}" in mail.body


def test_the_assistant_asking_mails_too_and_again_after_staff_have_handed_back(
    talk, admin_client, mailoutbox
):
    chat = talk("Help", call("ask_for_a_person"), "One moment.")
    admin_client.post(url("conversation_reply", chat.conversation_id), {"content": "Solved."})
    admin_client.post(url("conversation_hand_back", chat.conversation_id))
    with scripted_model(call("ask_for_a_person"), "One moment."):
        chat.send("Help again")
    assert len(mailoutbox) == 2


def test_a_visitors_own_approval_and_an_inbox_without_addresses_mail_nobody(talk, ask_staff, mailoutbox):
    talk("Note", call("send_note", to="x"))
    Inbox.objects.update(notify_emails=[])
    ask_staff()
    assert not mailoutbox


def test_a_flood_ends_with_a_mail_that_says_so(ask_staff, mailoutbox, monkeypatch):
    monkeypatch.setattr(notifications, "MOST_MAILS_PER_HOUR", 2)
    for _ in range(3):
        ask_staff()
    assert ["no more of these" in mail.body for mail in mailoutbox] == [False, True]


def test_a_mail_server_that_is_down_is_logged_and_the_request_still_waits(ask_staff, monkeypatch, caplog):
    def refuse(*args, **kwargs):
        raise ConnectionRefusedError

    monkeypatch.setattr("django.core.mail.backends.locmem.EmailBackend.send_messages", refuse)
    assert ask_staff().state == "pending"
    assert "ConnectionRefusedError" in caplog.text


def test_mail_is_in_the_sites_language_and_not_the_visitors(settings, ask_staff, mailoutbox):
    settings.LANGUAGE_CODE = "de"
    Inbox.objects.update(notify_emails=["team@shop.example"])
    with translation.override("fr"):
        ask_staff()
    assert [mail.subject for mail in mailoutbox] == ["[Shop] Eine Anfrage wartet auf Freigabe"]
