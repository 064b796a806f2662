"""The Knowledge page's sources and search, and citations in transcripts and exports."""

from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from masheev_django import engine
from masheev_django.models import Article, Inbox, IndexedSource, Message, PageSource
from masheev_django.testing import scripted_model
from tests.site.models import Page as SitePage

from ..pages import Page, read, submit, url
from ..test_text import MARKUP


def index():
    call_command("masheev_index", verbosity=0)


@pytest.fixture
def found(editor, inbox):
    def found(query, **options):
        response = editor.get(url("inbox_knowledge", inbox.pk), {"q": query, **options})
        return {hit.title for hit in response.context["search"]["hits"]}

    return found


def test_each_source_shows_its_state_and_can_be_read_again(editor, inbox, write, help_pages):
    assert "There are no sources yet" in read(editor, "inbox_knowledge", inbox.pk)
    write()
    pages = {"inbox": inbox, "readers": "signed_in", "origin": "http://testserver"}
    PageSource.objects.create(**pages, path="/pages/help/")
    assert read(editor, "inbox_knowledge_live", inbox.pk).count("Waiting to be read") == 2
    index()
    text = read(editor, "inbox_knowledge_live", inbox.pk)
    assert "/pages/help/ Signed-in visitors Ready last read 0 minutes ago 2 2" in text

    key = editor.get(url("inbox_knowledge", inbox.pk)).context["sources"][-1][0].key
    again = Page(editor.post(url("inbox_knowledge_read", inbox.pk), {"source": key}, follow=True))
    assert "/pages/help/ Signed-in visitors Waiting to be read" in again.text
    IndexedSource.objects.filter(key=key).update(error="It answered 500.")
    text = read(editor, "inbox_knowledge_live", inbox.pk)
    assert "Failed" in text and "It answered 500.What was read before is still searched." in text


def test_a_source_shows_how_far_reading_and_embedding_have_got(editor, inbox, write, monkeypatch):
    write()
    inbox.refresh_from_db()
    (state,) = engine.source_states(inbox)
    busy = replace(state, kind="code", progress=1200, passages=3000, embedded=0, embedding_error="No key.")
    monkeypatch.setattr(engine, "source_states", lambda inbox: [busy])
    text = read(editor, "inbox_knowledge_live", inbox.pk)
    for words in ("in code", "Reading 1,200 so far", "0 can be found by meaning", "Embedding failed No key."):
        assert words in text
    assert "Read again now" not in text


def test_reading_again_needs_the_permission_for_that_kind_of_source(staff, inbox, write):
    PageSource.objects.create(inbox=write().inbox, readers="anyone", origin="http://testserver", path="/")
    writer = staff("view_inbox", "change_article")
    sources = writer.get(url("inbox_knowledge", inbox.pk)).context["sources"]
    posts = [writer.post(url("inbox_knowledge_read", inbox.pk), {"source": row[0].key}) for row in sources]
    assert [response.status_code for response in posts] == [302, 403]


def test_a_search_finds_what_a_guest_or_the_operator_would(write, found, tenants):
    write("Public", all_tenants=True)
    write("Members", readers="signed_in", tenant={"tenant": "north"})
    write("South", tenant={"tenant": "south"})
    write("Draft", all_tenants=True, published=False)
    write("Second", all_tenants=True, inbox=Inbox.objects.create(slug="second"))
    index()
    assert found("send it back", tenant="south", context='{"tenant": "south"}') == {"Public"}
    assert found("send it back", **{"as": "me"}) == {"Public", "Members"}


def test_a_search_says_so_where_the_context_fails_for_the_admin(editor, inbox, configure):
    configure(CONTEXT=lambda request: {"tenant": request.tenant})
    assert "could not tell your tenant" in read(editor, "inbox_knowledge", inbox.pk, q="returns")


def test_a_search_needs_more_than_viewing_the_inbox(staff, inbox, write):
    write()
    index()
    assert "14 days" not in read(staff("view_inbox"), "inbox_knowledge", inbox.pk, q="send it back")
    assert "14 days" in read(staff("change_inbox"), "inbox_knowledge", inbox.pk, q="send it back")


def test_importing_publishing_and_unpublishing_reach_the_search(editor, found):
    sheet = SimpleUploadedFile("faq.csv", b"Question,Answer\nIs there parking?,Behind the shop.")
    submit(editor, url("article_import"), {"sheet": sheet, "readers": "anyone"})
    assert found("parking") == {"Is there parking?"}
    for action, titles in (("unpublish", set()), ("publish", {"Is there parking?"})):
        editor.post(
            url("article_changelist"), {"action": action, "_selected_action": Article.objects.get().pk}
        )
        assert found("parking") == titles


def test_articles_deleted_together_leave_the_index(editor, inbox, write, found):
    write()
    old = Article.objects.bulk_create(Article(inbox=inbox, title=f"Old {n}", text="Old.") for n in range(3))
    index()
    chosen = {"action": "delete_selected", "_selected_action": [each.pk for each in old], "post": "yes"}
    editor.post(url("article_changelist"), chosen)
    assert found("send it back") == {"Returns"} and IndexedSource.objects.get().document_count == 1


def test_an_answer_shows_its_passages_and_an_export_only_what_the_visitor_saw(
    admin_client, inbox, write, talk
):
    write(url="/help/returns/")
    conversation = talk("Can I send it back?", "Yes [1].").conversation
    with scripted_model("Yes [1]."):
        trial = admin_client.post(url("inbox_try", inbox.pk), {"content": "Can I send it back?"}, follow=True)
    for page in (Page(trial), Page(admin_client.get(url("conversation_change", conversation.pk)))):
        assert "[1] Returns /help/returns/ Send it back within 14 days." in page.text
        assert ("a", {"href": "/help/returns/", "rel": "noreferrer"}) in page.tags

    request = {"visitor": conversation.visitor}
    exported = admin_client.post(url("conversation_visitor_export"), request).json()
    question, answer = exported["conversations"][0]["messages"]
    assert question["sources"] == []
    assert answer["sources"] == [{"number": 1, "title": "Returns", "url": "/help/returns/"}]
    sheet = admin_client.post(url("conversation_visitor_export"), request | {"format": "csv"}).text
    assert '"[1] Returns","default"' in sheet and '"source","","","/help/returns/"' in sheet
    assert "14 days" not in sheet


def test_markup_stays_text_on_every_page(admin_client, inbox, write, talk, configure):
    tenant = {MARKUP: MARKUP}
    configure(CONTEXT=lambda request: tenant)
    article = write(MARKUP, f"`{MARKUP}`", url=f"/{MARKUP}", tenant=tenant)
    pages = PageSource.objects.create(inbox=inbox, readers="anyone", origin=MARKUP, path="/", tenant=tenant)
    SitePage.objects.create(path="help/", template="<p>&lt;marquee onstart=alert(1)&gt; Some help.</p>")
    conversation = talk(MARKUP, context=tenant).conversation
    cited = talk("Cite it").conversation
    sources = [
        {"type": "source", "number": 1, "title": MARKUP, "url": "javascript:alert(1)", "text": MARKUP},
        {"type": "source", "number": 2, "title": "No passage", "url": f"/{MARKUP}"},
    ]
    Message.objects.filter(conversation=cited, role="assistant").update(extra_parts=sources)
    IndexedSource.objects.update(error=MARKUP, skipped=[{"id": MARKUP, "problem": MARKUP}])

    name, audience = "<marquee onstart=alert(1)>", {"readers": "anyone", "for_tenant": "all"}
    uploads = [SimpleUploadedFile(f"{name}.txt", MARKUP.encode()), SimpleUploadedFile(f"{name}.pdf", b"x")]
    sheet = SimpleUploadedFile("faq.csv", f"Question,Answer\n{name},One\n{name},Two".encode())
    previewed = {"is_sitemap": "False", "path": "/pages/help/", "_preview": ""}
    deletion = {"action": "delete_selected", "_selected_action": [article.pk], "select_across": 0}
    responses = [
        search := admin_client.get(url("inbox_knowledge", inbox.pk), {"q": MARKUP}),
        admin_client.get(url("inbox_knowledge_live", inbox.pk)),
        admin_client.get(url("article_add"), {"question": conversation.turn_id}),
        admin_client.get(url("conversation_change", cited.pk)),
        submit(admin_client, url("article_upload"), audience | {"uploads": uploads}),
        submit(admin_client, url("article_import"), audience | {"sheet": sheet}),
        submit(admin_client, url("pagesource_add"), previewed),
        submit(admin_client, url("pagesource_add"), {"origin": MARKUP}),
        admin_client.post(url("article_changelist"), deletion),
    ]
    for model, row in (("article", article), ("pagesource", pages)):
        responses.append(admin_client.get(url(f"{model}_changelist")))
        responses += [
            admin_client.get(url(f"{model}_{page}", row.pk)) for page in ("change", "history", "delete")
        ]
    assert search.context["search"]["hits"] and search.context["questions"]["groups"]
    for response in responses:
        page = Page(response)
        assert "<marquee onstart" in page.text, response.request["PATH_INFO"]
        assert not [tag for tag, attrs in page.tags if tag == "marquee" or "onstart" in attrs]
        assert not [attrs for _, attrs in page.tags if attrs.get("href", "").startswith("javascript")]
