"""The index follows its sources."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import AbstractUser, Group, User
from django.core.management import CommandError
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import translation

from masheev_django import Document, knowledge_source
from masheev_django.documents.watching import changed
from masheev_django.knowledge import search
from masheev_django.models import Article, Inbox, IndexedSource, PageSource, Passage, SourceChange, WordCount
from tests.site.models import Entry, Page, Release

from .conftest import article, declare, ids, index, later, make_slow

pytestmark = pytest.mark.django_db


def declare_entries(watch=(Entry,)):
    """Each `Entry` is a document, unless a `Release` has its `call_id` as key."""
    readings = []

    @knowledge_source(public=True, watch=watch)
    def entries():
        readings.append(1)
        for entry in Entry.objects.exclude(call_id__in=Release.objects.values("key")).iterator():
            yield Document(id=entry.pk, text=entry.tool)

    return readings


def test_only_changed_text_is_embedded_again(counting):
    texts = declare({1: "# A\nKettles boil.\n# B\nMugs hold tea.", 2: "Beans are roasted."})
    assert "help: documents: 2, passages: 3, embedded: 3" in index()
    counting.clear()
    index()
    assert counting == []
    texts[1] = "# New\nSpoons stir.\n# A\nKettles boil.\n# B\nMugs hold coffee."
    index()
    assert sorted(counting) == ["B\nMugs hold coffee.", "New\nSpoons stir."]
    assert (ids("tea"), ids("coffee")) == ([], [1])


def test_nothing_is_left_of_a_deleted_document_or_source():
    texts = declare({1: "Kettles boil.", 2: "Mugs hold SWORDFISH."})
    note = article("Parcels take days.")
    index()
    del texts[2]
    note.delete()
    index()
    assert [each.text for each in Passage.objects.all()] == ["Kettles boil."]
    assert not WordCount.objects.filter(word__in=["swordfish", "parcel"]).exists()
    assert [(s.key, s.document_count, s.passage_count) for s in IndexedSource.objects.all()] == [
        ("code:help", 1, 1)
    ]


def test_a_failed_reading_keeps_the_old_index_and_tells_operators_no_details():
    documents = [Document(id=1, text="Kettles boil."), Document(id=2, text="Mugs hold tea.")]

    @knowledge_source(public=True)
    def flaky():
        for each in documents:
            yield each or 1 / 0

    index()
    documents[:] = [Document(id=1, text="Kettles sing."), None]
    with pytest.raises(CommandError, match=r"flaky keeps its old index\. It raised ZeroDivisionError"):
        index()
    assert (ids("boil"), ids("sing"), ids("mugs")) == ([1], [], [2])
    documents.pop()
    index()
    assert (ids("boil"), ids("sing"), ids("mugs")) == ([], [1], [])


def test_a_watched_models_changes_show_at_once_and_an_unchanged_source_is_not_read():
    readings = declare_entries(watch=[Entry, Release])
    entry = Entry.objects.create(tool="kettle", call_id="a")
    assert ids("kettle") == ids("kettle") == [entry.pk]
    assert len(readings) == 1
    entry.tool = "teapot"
    entry.save()
    assert (ids("kettle"), ids("teapot")) == ([], [entry.pk])
    hiding = Release.objects.create(key="a")
    assert ids("teapot") == []
    hiding.delete()
    assert ids("teapot") == [entry.pk]
    entry.delete()
    assert ids("teapot") == []


def test_a_change_of_a_many_to_many_field_is_seen_from_either_side(user):
    @knowledge_source(public=True, watch=[User])
    def team():
        return [Document(id=each.pk, text="Barista") for each in User.objects.filter(groups__name="team")]

    group = Group.objects.create(name="team")
    assert ids("barista") == []
    user.groups.add(group)
    assert ids("barista") == [user.pk]
    group.user_set.clear()
    assert ids("barista") == []


def test_a_slow_source_withholds_just_the_documents_whose_rows_were_saved():
    readings = declare_entries()
    first, second = (Entry.objects.create(tool="kettle") for _ in range(2))
    make_slow()
    first.delete()
    assert (ids("kettle"), len(readings)) == ([second.pk], 1)


def test_a_slow_source_is_withheld_whole_after_a_change_that_may_affect_any_of_it(caplog):
    declare_entries(watch=[Entry, Release])
    _, second = (Entry.objects.create(tool="kettle", call_id=key) for key in "ab")
    make_slow()
    Release.objects.create(key="a")
    assert ids("kettle") == []
    assert "'entries' is left out until it has been read again" in caplog.text
    index()
    assert ids("kettle") == [second.pk]


def test_a_watch_function_says_which_documents_a_row_affects():
    declare_entries({Release: lambda row: Entry.objects.filter(call_id=row.key).values_list("pk", flat=True)})
    _, second = (Entry.objects.create(tool="kettle", call_id=key) for key in "ab")
    make_slow()
    Release.objects.create(key="a")
    assert ids("kettle") == [second.pk]


@pytest.mark.parametrize("documents_of", [None, lambda group: group.pk], ids=["by key", "by function"])
@pytest.mark.parametrize("action", ["add", "remove", "clear"])
def test_a_link_from_the_other_side_withholds_just_the_linked_documents(user, action, documents_of):
    @knowledge_source(public=True, watch={Group: documents_of})
    def clubs():
        return [Document(id=club.pk, text="Club") for club in Group.objects.all()]

    linked, other = (Group.objects.create(name=name) for name in "ab")
    if action != "add":
        user.groups.add(linked)
    make_slow()
    getattr(user.groups, action)(*([] if action == "clear" else [linked]))
    assert ids("club") == [other.pk]


def test_a_row_that_is_deleted_during_a_reading_does_not_make_later_saves_withhold_everything():
    doomed, saved, other = (Entry.objects.create(tool="kettle") for _ in range(3))

    @knowledge_source(public=True, watch=[Entry])
    def entries():
        yield from (Document(id=entry.pk, text=entry.tool) for entry in Entry.objects.all())
        doomed.delete()

    make_slow()
    saved.save()
    assert ids("kettle") == [other.pk]


def test_a_source_is_indexed_though_its_first_watched_model_cannot_be_queried():
    declare({1: "Kettles boil."}, watch=[AbstractUser])
    assert ids("kettle") == [1]


def test_a_search_that_finds_a_slow_source_behind_wakes_the_indexer():
    declare_entries()
    make_slow()
    Entry.objects.create(tool="kettle")
    changed.clear()  # as if another process had saved it
    ids("kettle")
    assert changed.is_set()


def test_saving_an_inbox_that_was_loaded_before_its_first_article_keeps_its_knowledge():
    inbox = Inbox.objects.get()
    note = article("Kettles boil.")
    inbox.save()
    assert ids("kettle") == [note.pk]


def test_a_deleted_row_stays_withheld_while_its_source_is_failing():
    failing = []

    @knowledge_source(public=True, watch=[Entry])
    def entries():
        assert not failing
        return [Document(id=entry.pk, text=entry.tool) for entry in Entry.objects.all()]

    first, second = (Entry.objects.create(tool="kettle") for _ in range(2))
    index()
    failing.append(True)
    first.delete()
    assert ids("kettle") == [second.pk]


def test_a_change_with_no_signal_shows_within_minutes_even_with_no_serving_process():
    texts = declare()
    assert ids("refund") == ["returns"]
    del texts["returns"]
    with later(8):
        assert ids("refund") == []


def test_a_source_gives_the_same_text_whatever_the_visitors_language():
    knowledge_source(name="days", public=True)(lambda: [Document(id=1, text=translation.gettext("Monday"))])
    with translation.override("de"):
        assert [hit.text for hit in search("Monday")] == ["Monday"]


def test_a_documents_address_is_the_one_that_the_site_serves(settings):
    settings.FORCE_SCRIPT_NAME, settings.LANGUAGE_CODE = "/shop", "en-us"  # which LANGUAGES has as "en"

    @knowledge_source(public=True)
    def staff():
        yield Document(id=translation.get_language(), text="Staff sign in.", url=reverse("admin:index"))

    assert [(hit.id, hit.url) for hit in search("staff")] == [("en", "/shop/admin/")]


def test_long_documents_are_deleted_in_short_transactions():
    texts = declare(dict.fromkeys(range(3), "# Part\nTea.\n" * 101))
    index()
    texts.clear()
    with CaptureQueriesContext(connection) as queries:
        index()
    assert sum(each["sql"].startswith('DELETE FROM "masheev_indexeddocument"') for each in queries) == 3
    assert not Passage.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_many_changes_in_one_transaction_are_noted_together():
    declare_entries()
    Entry.objects.bulk_create(Entry(tool="kettle") for _ in range(50))
    for _ in range(5):
        article("Kettles boil.")
    SourceChange.objects.all().delete()
    with CaptureQueriesContext(connection) as queries, transaction.atomic():
        Entry.objects.all().delete()
        Article.objects.all().delete()
    ours = [q["sql"] for q in queries if "masheev_sourcechange" in q["sql"] or "has_operator" in q["sql"]]
    assert (len(ours), SourceChange.objects.count()) == (2, 55)


@pytest.mark.django_db(transaction=True)
def test_nothing_is_written_inside_a_sources_own_transaction(monkeypatch):
    monkeypatch.setattr("masheev_django.engine.knowledge.reading._REPORT_SECONDS", 0, raising=False)
    inside = []

    @knowledge_source(public=True)
    def snapshot():
        with transaction.atomic(), CaptureQueriesContext(connection) as queries:
            yield Document(id=1, text="Kettles boil.")
            inside.extend(queries)

    assert "1 documents read" in index()
    assert inside == []


@pytest.mark.django_db(transaction=True)
def test_a_save_is_noted_only_if_it_commits_and_never_fails_for_our_sake(caplog):
    declare_entries()
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Entry.objects.create(tool="kettle").pk / 0
    assert not SourceChange.objects.exists()

    def no_table(execute, sql, *arguments):
        return execute(sql.replace("masheev_sourcechange", "missing"), *arguments)

    with connection.execute_wrapper(no_table), transaction.atomic():
        Entry.objects.create(tool="teapot")
    assert Entry.objects.get().tool == "teapot"
    assert "A change could not be noted" in caplog.text


def test_an_old_page_is_read_again_before_it_is_used(help_pages):
    assert sorted(ids("kettle")) == ["/pages/help/a", "/pages/help/b"]
    Page.objects.filter(path="help/a").delete()
    Page.objects.filter(path="help/b").update(template="<main><p>The kettle whistles.</p></main>")
    with later(6):
        [hit] = search("kettle")
    assert (hit.url, hit.text) == ("http://testserver/pages/help/b", "The kettle whistles.")


def test_a_page_stays_while_the_one_that_links_to_it_is_failing(help_pages):
    Page.objects.create(path="help/c", template="<main><p>Spoons stir.</p></main>")
    Page.objects.filter(path="help/a").update(template='<main>More on <a href="c">cutlery</a>.</main>')
    index()
    Page.objects.filter(path="help/a").update(template="{% broken %}")
    Page.objects.filter(path="help/b").delete()
    index()
    assert (ids("spoons"), ids("sings")) == (["/pages/help/c"], [])


def test_pages_that_come_to_need_a_sign_in_are_dropped_and_the_source_says_why(help_pages, settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"]
    with pytest.raises(CommandError, match=r"has no documents\. .* need no sign-in can be read"):
        index()
    assert ids("kettle") == []


def test_pages_that_an_operator_restricts_or_removes_are_gone_at_once(help_pages, user):
    PageSource.objects.update(readers="signed_in")
    assert (len(ids("kettle")), len(ids("kettle", user=user))) == (0, 2)
    help_pages.delete()
    assert ids("kettle", user=user) == []


def test_a_page_source_that_is_edited_while_it_waits_to_be_read_is_read_as_it_is_now(help_pages):
    Page.objects.create(path="public/", template="<title>Hi</title><main><p>Mugs hold tea.</p></main>")

    @knowledge_source(inboxes=[])
    def read_first():
        help_pages.path = "/pages/public/"
        help_pages.save()
        return []

    index()
    assert (ids("kettle"), ids("mugs")) == ([], ["/pages/public/"])


def test_a_page_from_the_start_of_a_long_reading_is_old_when_that_ends(help_pages, monkeypatch):
    def slowly(row, step):
        yield Document(id="/pages/help/gone", text="SWORDFISH")
        clock.shift(timedelta(minutes=6))

    monkeypatch.setattr("masheev_django.engine.knowledge.sources.read_pages", slowly)
    with later(0) as clock:
        index()
        assert ids("swordfish") == []
