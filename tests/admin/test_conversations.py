import re

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from masheev_django.admin.shared.transcript import PAGE_MESSAGES
from masheev_django.models import Approval, Conversation, Inbox, Message, ToolCall
from masheev_django.testing import call, scripted_model

from .pages import Page, listed, log, read, url

pytestmark = pytest.mark.django_db


def test_each_filter_finds_its_conversations(admin_client, talk, ask_staff):
    Inbox.objects.update(handoff_allowed=True)
    talk()
    approval = ask_staff().conversation
    person = talk("Help", call("ask_for_a_person"), "Wait.").conversation
    failed = talk("Break", call("broken", politely=True), "Sorry.").conversation
    taken, unknown, disliked = (talk().conversation for _ in range(3))
    admin_client.post(url("conversation_take_over", taken.pk))
    Conversation.objects.filter(pk=unknown.pk).update(has_unknown=True)
    Conversation.objects.filter(pk=disliked.pk).update(has_thumbs_down=True)
    expected = {
        "waiting": [person, approval],
        "person": [person],
        "taken": [taken],
        "failed": [failed],
        "unknown": [unknown],
        "thumbs-down": [disliked],
    }
    assert {show: listed(admin_client, "conversation", show=show) for show in expected} == expected


def test_the_transcript_has_calls_approvals_timings_and_tokens_in_order(admin_client, talk):
    chat = talk("Tell them", ["One moment.", call("send_note", to="depot")])
    with scripted_model("They know."):
        chat.approve()
    Message.objects.filter(content="They know.").update(input_tokens=1200, output_tokens=7, duration_ms=340)
    assert re.search(
        r"customer .*Tell them .*One moment\. send_note Succeeded \d+ ms to depot Send a note to depot\? "
        r'Approved by the visitor Result\{"sent": "depot"\} .*340 ms 1,200 tokens in, 7 out They know\.',
        read(admin_client, "conversation_change", chat.conversation_id),
    )


def test_the_transcript_explains_failed_turns_and_a_late_result_corrects_it(admin_client, talk):
    chat = talk("Go", call("echo", text="x"), "Done.")
    with scripted_model(""):
        chat.send("And?")
    ToolCall.objects.update(state="unknown", late_result={"success": True, "data": "after all"})
    text = read(admin_client, "conversation_change", chat.conversation_id)
    assert "echo Succeeded" in text and re.search("Late result.*after all", text)
    assert "unknown" not in text.lower() and "may or may not have acted" not in text
    assert "And? Failed The assistant could not answer. Please try again. empty_answer" in text


def test_a_long_conversation_is_read_a_page_at_a_time(admin_client, talk):
    conversation = talk("First", "Second").conversation
    Message.objects.bulk_create(
        Message(conversation=conversation, position=2 + number, role="user", content=f"<{number}>")
        for number in range(PAGE_MESSAGES - 1)
    )
    latest = Page(admin_client.get(url("conversation_change", conversation.pk)))
    assert "Second" in latest.text and f"<{PAGE_MESSAGES - 2}>" in latest.text
    assert ("a", {"href": f"{url('conversation_change', conversation.pk)}?before=1"}) in latest.tags
    earlier = read(admin_client, "conversation_change", conversation.pk, before=1)
    assert re.search("First Latest messages", earlier) and "Second" not in earlier


def test_a_long_list_is_counted_only_so_far_and_every_page_can_be_reached(admin_client, inbox):
    Conversation.objects.bulk_create(Conversation(inbox=inbox, visitor="anonymous:x") for _ in range(1075))
    assert "1000+ conversations" in read(admin_client, "conversation_changelist")
    assert "1075 conversations" in read(admin_client, "conversation_changelist", p=20)
    assert len(listed(admin_client, "conversation", p=22)) == 25


def test_queries_do_not_grow_with_rows(admin_client, inbox, talk, ask_staff):
    def count_queries(approval):
        counts = []
        for address in [
            *(url(f"{model}_changelist") for model in ("inbox", "conversation", "approval", "queue")),
            url("inbox_change", inbox.pk),
            url("conversation_change", approval.conversation_id),
            url("approval_change", approval.pk),
        ]:
            admin_client.get(address)
            with CaptureQueriesContext(connection) as queries:
                admin_client.get(address)
            counts.append(len(queries))
        return counts

    few = count_queries(ask_staff())
    for number in range(3):
        Inbox.objects.create(slug=f"inbox{number}")
        talk("Go", [call("echo", text="x")] * 3, call("whoami"), [call("grant_credit", amount=1)] * 2)
    assert count_queries(Approval.objects.latest("created_at")) == few


def test_the_assistant_is_silent_from_a_staff_reply_until_it_is_handed_back(staff, talk):
    client, chat = staff("reply_conversation", name="agent"), talk()
    client.post(url("conversation_reply", chat.conversation_id), {"content": "I am here.\r\nAsk away."})
    with scripted_model():
        assert chat.send("Thanks").content == ""
    text = read(client, "conversation_change", chat.conversation_id)
    assert re.search(r"agent \(staff\) .*I am here\. Ask away\. .*Thanks .*With a person", text)

    client.post(url("conversation_hand_back", chat.conversation_id))
    with scripted_model("Back again.") as model:
        assert chat.send("Hello?").content == "Back again."
    assert r"I am here.\nAsk away." in str(model.requests[0].history)
    assert log() == ["Replied.", "Handed back to the assistant."]


def test_a_reply_that_is_too_long_stays_in_the_box(admin_client, talk, configure):
    chat = talk()
    configure(LIMITS={"MESSAGE_CHARS": 5})
    page = Page(admin_client.post(url("conversation_reply", chat.conversation_id), {"content": "Too long"}))
    assert "at most 5 characters" in page.text and page.fields["content"] == "Too long"
    assert chat.conversation.handoff == "none"


def test_the_live_view_answers_only_when_there_is_news(admin_client, talk):
    chat = talk()
    live = url("conversation_live", chat.conversation_id)
    seen = {"seen": Page(admin_client.get(live)).tags[0][1]["data-revision"]}
    assert admin_client.get(live, seen).status_code == 204
    with scripted_model("News."):
        chat.send("Any?")
    assert "News." in Page(admin_client.get(live, seen)).text


def test_deleting_cancels_its_request_and_keeps_that_record(admin_client, ask_staff):
    approval = ask_staff()
    assert "approval records stay" in read(admin_client, "conversation_delete", approval.conversation_id)
    admin_client.post(url("conversation_delete", approval.conversation_id), {"post": "yes"})
    assert not Conversation.objects.exists()
    assert "Decision Cancelled" in read(admin_client, "approval_change", approval.pk)
    assert LogEntry.objects.get().object_repr.startswith("Conversation in default, started ")
