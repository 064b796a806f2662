"""No private, other-tenant or other-inbox text reaches a search, the model or a citation."""

from contextlib import contextmanager, suppress

import pytest
from django.core.checks import run_checks

from masheev_django import Chat, Document, knowledge_source
from masheev_django.knowledge import search
from masheev_django.models import Article, Inbox
from masheev_django.testing import call, scripted_model
from tests.site.models import Entry

from .conftest import article, declare, ids, index, sent

pytestmark = pytest.mark.django_db

SECRET = "The discount code is SWORDFISH."


@pytest.fixture(params=["words", "meaning"], autouse=True)
def _both_searches(request):
    if request.param == "meaning":
        request.getfixturevalue("counting")


@pytest.fixture
def tenants(configure):
    configure(CONTEXT=lambda request: {"tenant": request.get_host()})


def reaches(**who):
    """Tries each way to the secret, and checks that they agree."""
    index()
    with scripted_model(call("search_knowledge", query="discount code"), "It is this [1][2].") as model:
        turn = Chat(**who).send("What is the discount code?")
    first, second = model.requests
    ways = [
        any("SWORDFISH" in hit.text for hit in search("discount code", **who)),
        "SWORDFISH" in sent(first),
        "SWORDFISH" in sent(second),
        bool(turn.sources),
    ]
    assert len(set(ways)) == 1, ways
    return ways[0]


def test_a_source_is_for_signed_in_visitors_unless_it_is_public(user):
    declare({1: SECRET}, public=False)
    assert (reaches(), reaches(user=user)) == (False, True)


def test_a_source_serves_only_its_inboxes():
    Inbox.objects.create(slug="staff")
    declare({1: SECRET}, inboxes=["staff"])
    assert (reaches(), reaches(inbox="staff")) == (False, True)


def test_visible_is_asked_at_every_search_with_the_ids_as_they_were_given(user, other_user):
    owners = {1: user}
    declare({1: SECRET}, visible=lambda ctx, ids: [each for each in ids if owners[each] == ctx.user])
    assert (reaches(), reaches(user=other_user), reaches(user=user)) == (False, False, True)
    owners[1] = other_user
    assert (ids("discount", user=user), ids("discount", user=other_user)) == ([], [1])


@pytest.mark.parametrize("visible", [lambda ctx, ids: 1 / 0, lambda ctx, ids: None, lambda ctx, ids: True])
def test_a_broken_visible_withholds_its_source_and_no_other(visible, caplog):
    declare({1: SECRET}, name="private", visible=visible)
    declare()
    assert not reaches()
    assert ids("refund") == ["returns"]
    assert "Could not tell who may read the source 'private'" in caplog.text


def test_visible_runs_inside_around_tool(configure):
    active = []

    @contextmanager
    def around(ctx):
        active.append(ctx.context["tenant"])
        yield
        active.pop()

    configure(AROUND_TOOL=around)
    declare({1: SECRET}, visible=lambda ctx, ids: ids if active == ["a"] else [])
    assert (reaches(context={"tenant": "a"}), reaches(context={"tenant": "b"})) == (True, False)


def test_a_broken_visible_withholds_its_source_though_around_tool_swallows_the_error(configure):
    configure(AROUND_TOOL=lambda ctx: suppress(Exception))
    declare({1: SECRET}, visible=lambda ctx, ids: 1 / 0)
    assert not reaches()


def test_an_around_tool_that_refuses_a_visitor_does_not_hide_articles(configure):
    configure(AROUND_TOOL=lambda ctx: ctx.context["tenant"])
    article(SECRET)
    assert reaches()


def test_a_visitors_own_document_is_found_behind_hundreds_of_others_better_ones():
    texts = dict.fromkeys(range(400), "Discount code") | {400: f"{SECRET} It is for kettles, mugs and more."}
    declare(texts, visible=lambda ctx, ids: [each for each in ids if each == 400])
    index()
    assert ids("discount code") == [400]


def test_with_a_context_a_source_that_names_no_tenants_is_reported_and_withheld(tenants):
    declare({1: SECRET}, name="vague")
    declare(shared=True)
    [error] = [each for each in run_checks() if each.id == "masheev.E006"]
    assert "'vague'" in error.msg
    assert not reaches(context={"tenant": "a"})
    assert ids("refund", context={"tenant": "a"}) == ["returns"]


def test_an_article_is_for_its_inbox_and_its_readers(user):
    Inbox.objects.create(slug="other")
    article("Parcels take four days.", inbox="other")
    article(SECRET, readers="signed_in")
    assert (reaches(), reaches(user=user, inbox="other"), reaches(user=user)) == (False, False, True)


def test_an_article_is_for_its_tenant(tenants):
    row = article(SECRET, tenant={"tenant": "5"})
    assert [reaches(context=each) for each in ({}, {"tenant": 6}, {"tenant": 5, "x": 1})] == [
        False,
        False,
        True,
    ]
    Article.objects.update(tenant={})
    assert not reaches(context={"tenant": 5})
    Article.objects.filter(pk=row.pk).update(all_tenants=True)
    assert reaches(context={"tenant": 6})


@pytest.mark.parametrize("change", [{"published": False}, {"readers": "signed_in"}, {"readers": ""}])
def test_an_article_that_is_withdrawn_without_a_signal_is_gone_at_once(change):
    article(SECRET)
    assert reaches()
    Article.objects.update(**change)
    assert ids("discount code") == []


def test_a_row_that_is_cleaned_and_published_during_a_search_does_not_show_its_old_text():
    row = Entry.objects.create(tool=SECRET)

    def published(ctx, ids):
        row.tool = "There is a discount."
        row.save()
        return ids

    @knowledge_source(public=True, watch=[Entry], visible=published)
    def entries():
        yield Document(id=row.pk, text=row.tool)

    assert "SWORDFISH" not in str(search("discount"))
