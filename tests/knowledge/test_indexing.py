"""The index follows its sources."""

from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import Group, User
from django.core.management import CommandError
from django.db import connection, transaction
from django.utils import timezone, translation

from masheev_django import Document, knowledge_source
from masheev_django.knowledge import search
from masheev_django.models import IndexedSource, PageSource, Passage, SourceChange, WordCount
from tests.site.models import Entry, Page, Release

from .conftest import article, declare, ids, index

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


def make_slow():
    """As if the source took too long for a search to read it."""
    index()
    IndexedSource.objects.update(read_seconds=30)


def later(minutes):
    return time_machine.travel(timezone.now() + timedelta(minutes=minutes))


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


@pytest.fixture
def help_pages():
    links = '<a href="/pages/help/a">A</a> <a href="/pages/help/b">B</a>'
    for path, html in {"": links, "a": "<p>The kettle boils.</p>", "b": "<p>The kettle sings.</p>"}.items():
        Page.objects.create(path=f"help/{path}", template=f"<title>Help</title><main>{html}</main>")
    row = PageSource.objects.create(
        inbox=article("Hello.").inbox, readers="anyone", origin="http://testserver", path="/pages/help/"
    )
    index()
    return row


def test_an_old_page_is_read_again_before_it_is_used(help_pages):
    assert sorted(ids("kettle")) == ["/pages/help/a", "/pages/help/b"]
    Page.objects.filter(path="help/a").delete()
    Page.objects.filter(path="help/b").update(template="<main><p>The kettle whistles.</p></main>")
    with later(6):
        [hit] = search("kettle")
    assert (hit.url, hit.text) == ("http://testserver/pages/help/b", "The kettle whistles.")


def test_pages_that_an_operator_restricts_or_removes_are_gone_at_once(help_pages, user):
    PageSource.objects.update(readers="signed_in")
    assert (len(ids("kettle")), len(ids("kettle", user=user))) == (0, 2)
    help_pages.delete()
    assert ids("kettle", user=user) == []
