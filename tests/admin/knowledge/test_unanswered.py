from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from masheev_django import engine
from masheev_django.admin.knowledge import unanswered
from masheev_django.admin.knowledge.questions import subject_of
from masheev_django.models import Article, Conversation, Inbox, Message, Turn
from masheev_django.providers import ProviderError
from masheev_django.testing import call, scripted_model

from ..pages import Page, log, read, submit, url


@pytest.fixture
def groups(editor, inbox):
    return lambda: editor.get(url("inbox_knowledge", inbox.pk)).context["questions"]["groups"]


@pytest.fixture
def shown(groups):
    return lambda: [(group.wordings[0].text, group.conversations) for group in groups()]


def test_alike_questions_are_grouped_and_the_most_asked_come_first(talk, shown):
    for text in ("Do you ship to Canada?", "hi, shipping to canada??", "Do you ship to Canada?"):
        talk(text)
    for text in ("可以用支付宝付款吗？", "请问可以用支付宝付款吗", "Do you ship to Mexico?"):
        talk(text)
    with scripted_model(*["Hm."] * 4):
        insistent = talk("Is there parking?")
        for _ in range(4):
            insistent.send("Is there parking?")
    assert shown() == [
        ("Do you ship to Canada?", 3),
        ("请问可以用支付宝付款吗", 2),
        ("Is there parking?", 1),
        ("Do you ship to Mexico?", 1),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Hi!",
            "Good morning",
            "Hello, how are you?",
            "Thanks, that was exactly it",
            "ok bye",
            "yes please",
        ),
        *("12345", "ann@shop.example", "👍", "Can I talk to a real person?", "Vielen Dank!", "Guten Tag"),
        *("Merci beaucoup", "Hola, buenos días", "السلام عليكم", "شكرا جزيلا", "你好", "好的，谢谢"),
    ],
)
def test_small_talk_is_not_a_question(text):
    assert not subject_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "returns",
        "Thanks! And do you gift wrap",
        "Hi, opening hours",
        "Danke. Gibt es Gutscheine?",
        "هل تشحنون؟",
    ],
)
def test_a_question_needs_no_question_mark_and_may_be_polite(text):
    assert subject_of(text)


def test_only_finished_answers_without_a_source_or_a_tool_count(talk, write, shown, inbox, admin_client):
    Inbox.objects.update(handoff_allowed=True)
    write()
    talk("Can I send it back?", "Within 14 days [1].")
    talk("Echo my parcel", call("echo", text="x"), "Done.")
    talk("Is the model down?", ProviderError("filtered", "No."))
    talk("Another inbox's question?", inbox=Inbox.objects.create(slug="second").slug)
    Turn.objects.filter(conversation=talk("An old question?").conversation_id).update(
        created_at=timezone.now() - timedelta(days=31)
    )
    with scripted_model("Hm.", '{"colour": "red"}'):
        admin_client.post(url("inbox_try", inbox.pk), {"content": "A trial question?"})
        talk("Hi").send("Which colour?", response_schema={"type": "object"})
    talk("Is there parking?", call("search_knowledge", query="parking"), "I do not know.")
    talk("Do you hire?", call("ask_for_a_person"), "Someone will reply.").send("A question for staff?")
    assert shown() == [("Do you hire?", 1), ("Is there parking?", 1)]


def test_each_turn_of_a_conversation_is_judged_by_itself(talk, write, shown):
    write()
    chat = talk("Is there parking?")
    with scripted_model("Within 14 days [1].", call("echo", text="x"), "Done.", "Hm."):
        for text in ("Can I send it back?", "Echo my parcel", "Do you hire?"):
            chat.send(text)
    assert shown() == [("Do you hire?", 1), ("Is there parking?", 1)]


def test_dismissing_spares_a_question_asked_since_and_logs_no_words(editor, inbox, talk, groups, shown):
    for _ in range(2):
        talk("Is there parking?")
    (group,) = groups()
    talk("Any parking?")
    editor.post(url("inbox_knowledge_dismiss", inbox.pk), {"turns": group.turn_ids})
    assert shown() == [("Any parking?", 1)] and log() == ["Dismissed 2 unanswered questions."]


def answer_link(editor, inbox):
    tags = Page(editor.get(url("inbox_knowledge", inbox.pk))).tags
    return next(attrs["href"] for _, attrs in tags if "?question=" in attrs.get("href", ""))


def test_one_click_fills_in_an_article_and_saving_it_clears_the_group(editor, inbox, talk, shown):
    Inbox.objects.create(slug="another")
    for text in ("Is there parking?", "Is there parking?", "Any parking?", "Do you hire?"):
        talk(text)
    address = answer_link(editor, inbox)
    refused = Page(submit(editor, address, {"text": "Behind the shop."}))
    assert len(shown()) == 2
    assert editor.post(address, refused.filled({"readers": "anyone"})).url == url("inbox_knowledge", inbox.pk)
    assert Article.objects.values_list("inbox", "title").get() == (inbox.pk, "Is there parking?")
    assert shown() == [("Do you hire?", 1)]


def test_an_answer_for_one_tenant_leaves_the_others_questions(editor, inbox, talk, tenants, shown):
    talk("Is there parking?", context={"tenant": "south"})
    talk("Any parking?", context={"tenant": "west"})
    submit(
        editor,
        answer_link(editor, inbox),
        {"text": "Yes.", "readers": "anyone", "for_tenant": '{"tenant": "south"}'},
    )
    assert shown() == [("Any parking?", 1)]


def test_visitors_words_need_the_permission_to_read_conversations(editor, staff, inbox, talk, tenants):
    turn = talk("Is there parking?", context={"tenant": "south"}).conversation.turn_id
    writer = staff("change_inbox", "add_article")
    assert "parking" not in read(writer, "inbox_knowledge", inbox.pk)
    assert "parking" not in writer.get(answer_link(editor, inbox)).text
    assert "south" not in submit(writer, url("article_add"), {"answers": turn}).text
    assert writer.post(url("inbox_knowledge_dismiss", inbox.pk), {"turns": turn}).status_code == 403
    assert not Turn.objects.get().reviewed


def test_another_inboxes_question_cannot_be_read_or_cleared(editor, talk, tenants, configure):
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.filter(slug="default"))
    Inbox.objects.create(slug="hidden")
    turn = talk("Is there parking?", inbox="hidden", context={"tenant": "south"}).conversation.turn_id
    assert "parking" not in editor.get(url("article_add"), {"question": turn}).text
    assert "south" not in submit(editor, url("article_add"), {"answers": turn}).text
    article = {"title": "Mine", "text": "Mine.", "readers": "anyone", "for_tenant": "all", "answers": turn}
    assert submit(editor, url("article_add"), article).status_code == 302
    assert not Turn.objects.get().reviewed


def test_an_erased_visitors_questions_are_gone(editor, inbox, talk, shown):
    talk("Is there parking?")
    address = answer_link(editor, inbox)
    engine.erase_visitor(Conversation.objects.get().visitor, [inbox.pk])
    assert not Message.objects.exists() and shown() == [] and "parking" not in editor.get(address).text


@pytest.mark.parametrize("limit", ["CONVERSATIONS", "TURNS"])
def test_only_the_latest_are_read_in_a_fixed_number_of_queries(talk, shown, monkeypatch, limit):
    monkeypatch.setattr(unanswered, limit, 2)
    counts = set()
    for text in ("Is there parking?", "Do you hire?", "Any vouchers?"):
        talk(text)
        with CaptureQueriesContext(connection) as queries:
            latest = shown()
        counts.add(len(queries))
    assert latest == [("Any vouchers?", 1), ("Do you hire?", 1)] and len(counts) == 1
