"""The queue, and what staff do on a conversation's page."""

import re
from datetime import timedelta
from functools import partial

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from masheev_django import desk, engine
from masheev_django.admin.desk import waiting
from masheev_django.models import Contact, Conversation, Counter, Inbox, Message, Note, ToolCall
from masheev_django.testing import call, scripted_model

from .pages import Page, listed, log, read, url

pytestmark = pytest.mark.django_db


@pytest.fixture
def hand_off(talk):
    def hand_off(text="Help", reason="A broken kettle", **options):
        Inbox.objects.update(handoff_allowed=True)
        ask = call("ask_for_a_person", reason=reason, summary="It leaks, and they want a new one.")
        return talk(text, ask, "Someone will reply.", **options)

    return hand_off


@pytest.fixture
def lose_outcome(talk):
    def lose_outcome():
        conversation = talk("Go", call("echo", text="x"), "Done.").conversation
        conversation.calls.update(state="unknown")
        now = timezone.now()
        Conversation.objects.filter(pk=conversation.pk).update(
            has_unknown=True, unknown_since=now, needs_person_since=now
        )
        return conversation

    return lose_outcome


def queue(client, **query):
    items = client.get(url("queue_changelist"), query).context["items"]
    return [(item.subject, *(label for _, label in item.badges)) for item, _ in items]


def act(client, chat, action, **data):
    address = url(f"conversation_{action}", chat.conversation_id)
    return client.post(address, data, headers={"Accept": "application/json"}).json()


def test_it_holds_all_that_needs_a_person_oldest_first(admin_client, talk, hand_off, ask_staff, lose_outcome):
    talk(), hand_off(), ask_staff(), lose_outcome()
    follow_up = talk("Where is it?")
    act(admin_client, follow_up, "reply", content="On its way.")
    assert len(queue(admin_client)) == 3
    follow_up.send("Still not here")
    assert queue(admin_client) == [
        ("A broken kettle", "Waiting for a person"),
        ("Grant a credit of 5?", "To approve"),
        ("Go", "Outcome to check"),
        ("Where is it?", "Needs a reply"),
    ]
    text = read(admin_client, "queue_changelist")
    assert text.startswith("(4) Queue") and "It leaks" in text and "Still not here" in text
    assert "1 to approve, 3 for a person" in read(admin_client, "inbox_changelist")
    assert read(admin_client, "queue_count") == "Queue (4)"


def test_it_shows_only_what_the_operator_may_open(staff, hand_off, ask_staff, configure):
    hidden = Inbox.objects.create(slug="hidden")
    hidden.tools.create(name="grant_credit", enabled=True)
    hand_off(), ask_staff(), hand_off(reason="Hidden", inbox="hidden"), ask_staff(9, inbox="hidden")
    both = staff("decide_approval", "reply_conversation")
    assert [row[0] for row in queue(both, inbox=hidden.pk)] == ["Hidden", "Grant a credit of 9?"]
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.exclude(slug="hidden"))
    assert queue(staff("decide_approval")) == [("Grant a credit of 5?", "To approve")]
    assert queue(staff("view_conversation")) == [("A broken kettle", "Waiting for a person")]
    assert "idden" not in read(both, "queue_changelist", inbox=hidden.pk)
    assert read(both, "queue_count") == "Queue (2)"


def test_a_long_queue_shows_the_oldest_and_counts_only_so_far(admin_client, inbox):
    start = timezone.now() - timedelta(days=1)
    Conversation.objects.bulk_create(
        Conversation(inbox=inbox, title=f"n{n}", needs_person_since=start + timedelta(seconds=n))
        for n in reversed(range(waiting.MOST_COUNTED + 5))
    )
    assert [row[0] for row in queue(admin_client)] == [f"n{n}" for n in range(waiting.MOST_SHOWN)]
    text = read(admin_client, "queue_changelist")
    assert text.startswith("(999+)") and "These are the oldest" in text


def test_assigning_sorts_it_into_mine_and_unassigned(staff, hand_off, ask_staff):
    ann, bob = (staff("reply_conversation", "decide_approval", name=name) for name in ("ann", "bob"))
    chat, approval = hand_off(), ask_staff()
    hand_off(reason="Other")
    assert act(ann, chat, "assign", to=bob.user.pk) == {}
    desk.assign(approval.conversation, by=None, to=bob.user)
    assert [len(queue(client, whose="mine")) for client in (ann, bob)] == [0, 2]
    assert queue(ann, whose="unassigned") == [("Other", "Waiting for a person")]
    assert "All 3 Mine 2 Unassigned 1" in read(bob, "queue_changelist")
    assert "ann assigned it to bob" in read(bob, "conversation_change", chat.conversation_id)
    act(bob, chat, "assign")
    assert len(queue(ann, whose="unassigned")) == 2 and log() == ["Assigned to bob.", "Unassigned."]


def test_only_colleagues_who_may_reply_in_that_inbox_are_offered(staff, hand_off, user, configure):
    ann, outsider = staff("reply_conversation", name="ann"), staff("reply_conversation", name="outsider")
    reader, _ = staff("view_conversation", name="reader"), staff("reply_conversation", name="bob")
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.all()[: request.user != outsider.user])
    chat = hand_off()
    assert read(ann, "conversation_colleagues", chat.conversation_id).endswith("ann bob Nobody")
    for key in (outsider.user.pk, reader.user.pk, user.pk, "x", "9" * 30, "\x00"):
        assert "may not reply" in act(ann, chat, "assign", to=key)["error"]
    assert chat.conversation.assignee is None


def test_the_transcript_tells_the_handoffs_story_in_order(staff, hand_off):
    ann, chat = staff("reply_conversation", name="ann"), hand_off()
    act(ann, chat, "note", note="Third time this year")
    act(ann, chat, "reply", content="I will send one.")
    act(ann, chat, "resolve")
    assert queue(ann) == []
    chat.send("When?")
    assert queue(ann) == [("Help", "Needs a reply")]
    act(ann, chat, "hand_back")
    story = (
        "The assistant asked for a person.*A broken kettle It leaks.*Private note by ann.*Third time"
        ".*ann took over.*I will send one.*ann resolved it.*Reopened.*ann handed it back"
    )
    assert re.search(story, read(ann, "conversation_change", chat.conversation_id))
    with scripted_model("Soon.") as model:
        chat.send("Well?")
    assert "Third time" not in str(model.requests)


def test_notes_stay_out_of_exports_and_the_log_and_go_with_erasure(admin_client, hand_off):
    chat = hand_off(user=None)
    Contact.objects.create(conversation=chat.conversation, email="guest@shop.example", name="Gus")
    act(admin_client, chat, "note", note="Difficult")
    assert "guest@shop.example Not confirmed" in read(
        admin_client, "conversation_change", chat.conversation_id
    )
    found = Page(admin_client.get(url("conversation_visitor"), {"q": "Guest@shop.example"}))
    for kind in ("json", "csv"):
        export = admin_client.post(url("conversation_visitor_export"), found.filled({"format": kind})).text
        assert "guest@shop.example" in export and "Difficult" not in export
    assert "Difficult" not in str(list(LogEntry.objects.values()))
    admin_client.post(url("conversation_visitor_erase"), found.filled({"confirm": ""}))
    assert not Note.objects.exists() and not Contact.objects.exists()


@pytest.mark.parametrize("action", ["resolve", "hand_back"])
def test_a_stale_page_cannot_close_what_the_visitor_has_added_to(admin_client, hand_off, action):
    chat = hand_off()
    seen = Page(admin_client.get(url("conversation_change", chat.conversation_id))).fields["seen"]
    chat.send("One more thing")
    assert "has changed" in act(admin_client, chat, action, seen=seen)["error"]
    assert len(queue(admin_client)) == 1 and log() == []


def test_a_stale_page_cannot_take_it_from_a_colleague(staff, hand_off):
    ann, bob, chat = staff("reply_conversation"), staff("reply_conversation"), hand_off()
    seen = chat.conversation.desk_version
    act(ann, chat, "assign", to=ann.user.pk, seen=seen)
    assert "colleague" in act(bob, chat, "assign", to=bob.user.pk, seen=seen)["error"]
    assert "colleague" in act(bob, chat, "take_over", seen=seen)["error"]
    assert chat.conversation.assignee == ann.user


def test_a_reply_that_is_sent_again_is_stored_once(admin_client, hand_off):
    chat = hand_off()
    for _ in range(2):
        assert act(admin_client, chat, "reply", content="Once", key="k") == {}
    assert Message.objects.filter(role="staff").count() == 1


def test_checking_an_unknown_outcome_takes_it_off_the_queue(staff, lose_outcome):
    ann, conversation, other = staff("reply_conversation", name="ann"), lose_outcome(), lose_outcome()
    assert "Mark as checked" in read(ann, "conversation_change", conversation.pk)
    assert "Mark as checked" not in read(staff("view_conversation"), "conversation_change", conversation.pk)
    for wrong in (other.calls.get().pk, "x"):
        assert (
            "no such call" in Page(ann.post(url("conversation_check", conversation.pk), {"call": wrong})).text
        )
    ann.post(url("conversation_check", conversation.pk), {"call": conversation.calls.get().pk})
    text = read(ann, "conversation_change", conversation.pk)
    assert "Checked by ann" in text and "Mark as checked" not in text
    assert len(queue(ann)) == 1 == ToolCall.objects.filter(checked_at=None).count()


def test_colleagues_see_who_is_there_and_looking_writes_nothing(staff, hand_off):
    ann, bob, chat = staff("reply_conversation", name="ann"), staff("reply_conversation"), hand_off()
    presence, live = (url(f"conversation_{name}", chat.conversation_id) for name in ("presence", "live"))
    seen = {"seen": Page(bob.get(live)).tags[0][1]["data-revision"]}
    ann.post(presence, {"state": "here"})
    with CaptureQueriesContext(connection) as queries:
        ann.post(presence, {"state": "here"})
        assert "ann has this open" in Page(bob.get(live, seen)).text
        assert "ann has this open" in read(bob, "queue_live")
        assert "has this open" not in Page(ann.get(live)).text
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "DECLARE"}
    ann.post(presence, {"state": "writing"})
    assert "ann is writing a reply" in Page(bob.get(live)).text
    ann.post(presence, {"state": "left"})
    assert bob.get(live, seen).status_code == 204
    ann.post(presence, {"state": "here"})
    Counter.objects.update(expires=timezone.now().timestamp() - 1)
    assert bob.get(live, seen).status_code == 204


def test_without_the_script_a_button_keeps_the_typed_reply(admin_client, hand_off):
    chat = hand_off()
    page = Page(admin_client.post(url("conversation_take_over", chat.conversation_id), {"content": "Half a"}))
    assert page.fields["content"] == "Half a" and chat.conversation.handoff == "active"


def test_an_expired_login_leads_back_to_the_page_and_not_to_the_action(hand_off):
    conversation_id = hand_off().conversation_id
    response = Client().post(url("conversation_reply", conversation_id), {"content": "Hi"})
    assert response.url == f"/admin/login/?next={url('conversation_change', conversation_id)}"


def test_the_list_of_one_visitors_conversations_says_so_and_can_be_cleared(admin_client, talk, hand_off):
    guest, waits = talk(user=None).conversation, hand_off().conversation
    query = {"visitor": guest.visitor, "show": "waiting"}
    page = Page(admin_client.get(url("conversation_changelist"), query))
    assert f"By visitor All Anonymous {guest.visitor[10:16]}" in page.text
    assert ("a", {"href": "?show=waiting"}) in page.tags
    assert listed(admin_client, "conversation", **query) == []
    assert listed(admin_client, "conversation", show="waiting") == [waits]
    assert "By visitor" not in read(admin_client, "conversation_changelist")


@pytest.mark.parametrize(
    ("permission", "entry"),
    [
        ("export_conversation", "visitorlookup"),
        ("delete_conversation", "visitorlookup"),
        ("decide_approval", "queue"),
        ("reply_conversation", "queue"),
    ],
)
def test_each_permission_has_a_way_in_from_the_index(staff, permission, entry):
    client = staff(permission)
    links = {attrs["href"] for tag, attrs in Page(client.get("/admin/")).tags if tag == "a"}
    assert url(f"{entry}_changelist") in links
    page = Page(client.get(url(f"{entry}_changelist")))
    onward = {attrs["href"] for tag, attrs in page.tags if tag == "a" and "/masheev/" in attrs["href"]}
    assert {client.get(link).status_code for link in onward} == {200}


def test_recent_actions_name_a_conversation_without_its_id_or_the_visitors_words(admin_client, hand_off):
    chat = hand_off("Private words")
    act(admin_client, chat, "take_over")
    text = Page(admin_client.get("/admin/")).text
    assert "Conversation in default, started" in text
    assert str(chat.conversation_id) not in text and "Private" not in text


def test_a_draft_is_only_offered_and_a_failed_one_loses_nothing(admin_client, hand_off):
    chat = hand_off()
    with scripted_model("We will replace it.", "Second.", ""):
        assert act(admin_client, chat, "draft") == {"draft": "We will replace it."}
        address, typed = url("conversation_draft", chat.conversation_id), {"content": "Mine."}
        assert Page(admin_client.post(address, typed)).fields["content"] == "Mine.\r\nSecond."
        failed = Page(admin_client.post(address, typed))
    assert "wrote no draft" in failed.text and failed.fields["content"] == "Mine."
    assert not Message.objects.filter(role="staff").exists() and chat.conversation.handoff == "requested"


def test_it_says_where_the_visitor_can_be_reached_and_whether_they_were_mailed(
    admin_client, hand_off, mailoutbox
):
    chat = hand_off(user=None)
    page = partial(read, admin_client, "conversation_change", chat.conversation_id)
    assert "reaches them only in the chat" in page()
    Contact.objects.create(conversation=chat.conversation, email="guest@shop.example")
    act(admin_client, chat, "reply", content="Hello")
    assert "None has been sent. Not seen yet. A mail is due at" in page()
    Conversation.objects.update(mail_due_at=timezone.now(), due_at=timezone.now())
    engine.run_command(engine.tick, chat.conversation_id)
    assert "http://testserver/" in mailoutbox[-1].body and mailoutbox[-1].to == ["guest@shop.example"]
    assert "Last mailed:" in page() and "A mail is due" not in page()
