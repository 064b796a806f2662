"""Searching conversations. A small page makes the same few rows take both ways: reading, and the index."""

import pytest
from django.core.management import call_command
from django.db import connection, models
from django.db.migrations.executor import MigrationExecutor
from django.test.utils import CaptureQueriesContext

from masheev_django import desk, engine, word_index
from masheev_django.admin.conversations import search
from masheev_django.models import Contact, Conversation, Inbox, Message
from masheev_django.testing import call

from .pages import Page, listed, url


@pytest.fixture(params=["reading", "index"])
def find(request, admin_client, monkeypatch):
    if request.param == "index":
        monkeypatch.setattr(search, "_MOST_READ", 0)
    return lambda query, **filters: listed(admin_client, "conversation", q=query, **filters)


def indexed(word):
    return Message.objects.filter(word_index.holding([word], as_starts=False)).count()


def fill(inbox, texts):
    """Makes a conversation of each text, and returns them with the latest first."""
    made = Conversation.objects.bulk_create([Conversation(inbox=inbox, visitor="anonymous:a") for _ in texts])
    Message.objects.bulk_create(
        Message(conversation=each, role="user", content=text) for each, text in zip(made, texts, strict=True)
    )
    return sorted(made, key=lambda each: (each.updated_at, each.pk), reverse=True)


FOUND_BY = {
    "My kettles arrived broken": ["  BROKEN  Kettle ", '"kettle arrived"', "kett", "my"],
    "It is order #ORD-2027-0042, paid on INV99173.": ["ord-2027-0042", "#0042", "inv99173", "99173"],
    "Write to Ann.Lee+shop@Mail.example, please": ["ann.lee+shop@mail.example", "mail.example"],
    "Die Versandkosten für Herrn Müller, Hauptstraße": ["versand", "MUELLER", "muller", "HAUPTSTRASSE"],
    "L’été dernier, j’ai reçu un café": ["ete", "l'été", "RECU CAFE"],
    "Чайники вернём": ["чАЙНИК", "вернем"],
    "Η ΠΑΡΑΓΓΕΛΊΑ μου": ["παραγγελια"],
    "İADE istiyorum": ["iade"],
    "أين الطَّلب رقم ٥٥٦٦؟": ["طلب", "5566"],
    "איפה המשלוח שלי": ["משלוח", "המשלוח"],
    "我的订单号7788还没有退款": ["退款", "订单号7788", "款", "7788"],
    "ケトルを返品したい": ["返品", "ケトル"],
    "ต้องการคืนสินค้า": ["สินค้า"],
    "मेरा ऑर्डर कहाँ है": ["ऑर्डर"],
}


def test_it_finds_what_staff_type_in_any_case_and_script(find, inbox):
    fill(inbox, list(FOUND_BY))
    found = {
        query: [each.messages.get().content for each in find(query)]
        for queries in FOUND_BY.values()
        for query in queries
    }
    assert found == {query: [text] for text, queries in FOUND_BY.items() for query in queries}


def test_words_must_be_in_one_message_and_phrases_in_order(find, talk):
    chat = talk("A broken mug from order 10425", "Sorry about the handle.").conversation
    assert find('"broken mug"') == find("mug broken") == find("handle") == [chat]
    for query in ('"mug broken"', "mug handle", "1042", "order-1042", '"brok"'):
        assert find(query) == [], query


def test_it_finds_visitors_tools_ids_and_staffs_replies(find, talk, user, other_user, admin_user):
    other_user.email, other_user.username = "other@shop.example", "Ольга"
    other_user.save()
    first = talk("Hello").conversation
    second = talk("Hello", call("echo", text="x"), "Noted.", user=other_user).conversation
    guest = talk("Hello", user=None).conversation
    Contact.objects.create(conversation=guest, email="guest@mail.example")
    desk.reply(first, by=admin_user, text="A voucher is on its way.")
    expected = {
        "hello": [first, guest, second],
        "Other@shop.example": [second],
        "ольга": [second],
        user.username.upper(): [first],
        guest.visitor: [guest],
        "Guest@mail.example": [guest],
        "echo": [second],
        str(first.pk): [first],
        "voucher": [first],
    }
    assert {query: find(query) for query in expected} == expected


def test_no_query_is_read_as_syntax(find, talk):
    talk("Fish and chips")
    for query in ("%", "_", "'", '"', "\\", "a:*", "fish OR x", "!x & (", "NEAR(a b)", "(é", "x" * 5000):
        assert find(query) == [], query
    assert len(find("fish AND chips*")) == 1


def test_it_keeps_to_the_operators_inboxes_and_filters(find, talk, inbox, configure):
    other = Inbox.objects.create(slug="other")
    mine, theirs = talk("kettle").conversation, talk("kettle", inbox="other").conversation
    fill(other, ["kettle"] * 120)
    assert find("kettle", inbox=inbox.pk) == [mine]
    assert find("kettle", show="failed") == []
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.filter(slug="default"))
    assert find("kettle") == find("customer") == [mine]
    assert find(str(theirs.pk)) == []


def test_every_page_of_many_matches_can_be_reached(find, admin_client, inbox):
    made = fill(inbox, ["kettle" if number % 3 == 0 else "mug" for number in range(390)])
    kettles = set(Message.objects.filter(content="kettle").values_list("conversation", flat=True))
    pages = [find("kettle", p=number) for number in (1, 2, 3)]
    assert [each for page in pages for each in page] == [each for each in made if each.pk in kettles]
    first, last = (
        Page(admin_client.get(url("conversation_changelist"), {"q": "kettle", "p": p})) for p in (1, 3)
    )
    assert "100+ conversations" in first.text
    assert "130 conversations" in last.text


def test_an_old_match_is_found_by_the_index(admin_client, inbox):
    [old] = fill(inbox, ["marmalade"])
    fill(inbox, ["mug"] * 200)
    with CaptureQueriesContext(connection) as queries:
        assert listed(admin_client, "conversation", q="marmalade") == [old]
    [sql] = [query["sql"] for query in queries if " MATCH " in query["sql"] or "@@" in query["sql"]]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off")
            cursor.execute(f"EXPLAIN {sql}")
            assert "masheev_message_words" in str(cursor.fetchall())


def test_deleted_erased_and_blanked_text_leaves_the_index(talk, user, inbox):
    engine.delete_conversation(talk("alpha", user=None).conversation_id)
    talk("bravo")
    engine.erase_visitor(engine.user_visitor(user), [inbox.pk])
    talk("charlie delta")
    Message.objects.filter(content__contains="charlie").update(content="[removed] delta")
    message = talk("golf").conversation.messages.get(role="user")
    message.content = "hotel"
    message.save(update_fields=["content"])
    assert [word for word in ("alpha", "bravo", "charli", "delta", "golf", "hotel") if indexed(word)] == [
        "delta",
        "hotel",
    ]
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute(
                "CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, masheev_message_words, row)"
            )
            cursor.execute("SELECT term FROM temp.terms")
            assert {term for (term,) in cursor.fetchall()} == {"delta", "hi", "hotel", "remov"}


def test_the_engines_notices_are_not_found(find, inbox):
    [conversation] = fill(inbox, ["Hello"])
    conversation.messages.create(role="notice", content="Staff approved the request.")
    assert find("approved") == []


def test_migrating_indexes_the_messages_that_exist(transactional_db, talk):
    talk("Der Wasserkocher")
    loader = MigrationExecutor(connection).loader
    adding = ("masheev", "0016_index_messages")
    [operation] = loader.get_migration(*adding).operations
    with connection.schema_editor() as editor:
        operation.reverse_code(loader.project_state().apps, editor)
    Message.objects.update(words="")
    with connection.schema_editor() as editor:
        operation.code(loader.project_state(adding).apps, editor)
    assert indexed("wasserkoch") == 1


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite copies a table to alter it")
def test_the_index_outlives_a_migration_that_rebuilds_the_table(transactional_db, talk):
    before = talk("alpha").conversation_id
    field = models.IntegerField(default=0)
    field.set_attributes_from_name("added")
    field.model = Message
    with connection.schema_editor() as editor:
        editor.add_field(Message, field)
        editor.remove_field(Message, field)
    talk("bravo")
    assert not indexed("bravo")
    call_command("migrate", verbosity=0)
    talk("delta")
    engine.delete_conversation(before)
    assert [indexed(word) for word in ("alpha", "bravo", "delta")] == [0, 1, 1]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite's index is a table")
def test_a_tool_that_reads_every_table_can_read_the_index(talk):
    talk("alpha")
    assert any("masheev_message_words" in line for line in connection.connection.iterdump())
