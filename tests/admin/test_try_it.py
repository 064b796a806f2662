from masheev_django.models import Approval, Conversation, Inbox
from masheev_django.testing import call, scripted_model
from tests.site.models import Entry

from .pages import Page, listed, read, url


def test_it_runs_tools_as_the_operator_and_shows_arguments_and_results(staff, inbox, configure):
    configure(CONTEXT=lambda request: {"tenant": "north"})
    client = staff("change_inbox", name="lead")
    with scripted_model([call("echo", text="ping"), call("whoami")], "First.", "Second."):
        address = client.post(url("inbox_try", inbox.pk), {"content": "Go"}).url
        text = Page(client.post(address, {"content": "More"}, follow=True)).text
    assert "Tools really run" in text
    assert 'text ping Result{"echo": "ping"}' in text and '{"username": "lead"}' in text
    assert "First." in text and "Second." in text
    assert Conversation.objects.values_list("context", "is_trial").get() == ({"tenant": "north"}, True)


def test_the_operator_gives_a_visitors_approval_but_not_a_staff_one(staff, inbox):
    client = staff("change_inbox", "decide_approval")
    with scripted_model(call("send_note", to="x"), call("grant_credit", amount=1)):
        address = client.post(url("inbox_try", inbox.pk), {"content": "Go"}).url
        client.post(address, {"approve": Approval.objects.get().pk})
    refused = client.post(address, {"approve": Approval.objects.get(approver="staff").pk})
    assert "Only staff can decide" in Page(refused).text
    assert [entry.tool for entry in Entry.objects.all()] == ["send_note"]


def test_it_cannot_read_or_join_someone_elses_conversation(admin_client, inbox, talk):
    for conversation in (talk().conversation_id, "nonsense"):
        query = f"?conversation={conversation}"
        assert admin_client.get(url("inbox_try", inbox.pk) + query).status_code == 404
        assert admin_client.get(url("inbox_try_live", inbox.pk) + query).status_code == 404
        assert admin_client.post(url("inbox_try", inbox.pk) + query, {"content": "x"}).status_code == 404


def test_a_refusal_is_explained_and_the_message_is_kept(admin_client, inbox):
    Inbox.objects.update(enabled=False)
    page = Page(admin_client.post(url("inbox_try", inbox.pk), {"content": "Keep me"}))
    assert "The assistant is switched off." in page.text
    assert page.fields["content"] == "Keep me"


def test_a_handoff_is_explained_is_not_counted_and_can_be_undone(admin_client, inbox):
    Inbox.objects.update(handoff_allowed=True)
    with scripted_model(call("ask_for_a_person"), "Someone will reply."):
        address = admin_client.post(url("inbox_try", inbox.pk), {"content": "A person"}).url
    assert "the assistant is silent" in Page(admin_client.get(address)).text
    assert read(admin_client, "queue_count") == "Queue (0)"
    assert "for a person" not in read(admin_client, "inbox_changelist")
    assert listed(admin_client, "conversation", show="waiting") == []
    admin_client.post(address, {"hand_back": ""})
    with scripted_model("Back again."):
        assert "Back again." in Page(admin_client.post(address, {"content": "Hi"}, follow=True)).text
