import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from masheev_django.documents import files
from masheev_django.knowledge import search
from masheev_django.models import Article, Inbox, IndexedSource
from tests.documents.samples import docx, line, paragraph, pdf

from ..pages import Page, listed, log, read, submit, url

TYPED = {"title": "Returns", "text": "One\r\nTwo", "readers": "anyone"}


def errors(response):
    return dict(response.context["adminform"].form.errors)


def upload(client, files, **fields):
    uploads = [SimpleUploadedFile(name, content) for name, content in files.items()]
    return submit(client, url("article_upload"), {"uploads": uploads, "readers": "anyone", **fields})


def import_sheet(client, text, **fields):
    sheet = SimpleUploadedFile("faq.csv", text.encode())
    return submit(client, url("article_import"), {"sheet": sheet, "readers": "anyone", **fields})


def articles(*fields):
    return list(Article.objects.order_by("pk").values_list(*fields))


def test_the_readers_must_be_chosen_and_no_link_can_choose_them(editor):
    refused = submit(editor, url("article_add") + "?readers=anyone", {"title": "Returns", "text": "Kept"})
    assert list(errors(refused)) == ["readers"] and Page(refused).fields["text"] == "Kept"
    assert "tenant" not in Page(refused).text
    submit(editor, url("article_add"), TYPED)
    assert articles("title", "text", "readers", "published") == [("Returns", "One\nTwo", "anyone", True)]


@pytest.mark.parametrize(
    ("link", "is_accepted"),
    [
        *((link, True) for link in ("", "/", "/help/é?a=1#b", "https://shop.example", "HTTP://intranet/a b")),
        *((link, False) for link in ("javascript:alert(1)", "data:text/html,x", "help/", "/" + "a" * 1995)),
        *((link, False) for link in ("//other.example", "/\\other.example", "/\t/other.example")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_link_is_a_path_or_on_the_web(editor, link, is_accepted):
    submit(editor, url("article_add"), TYPED | {"url": link})
    assert articles("url") == ([(link,)] if is_accepted else [])


@pytest.mark.parametrize(
    ("chosen", "saved"),
    [
        ({}, None),
        ({"for_tenant": '{"tenant": "north"}'}, ({"tenant": "north"}, False)),
        ({"for_tenant": "all", "other_tenant": "south"}, ({}, True)),
        ({"for_tenant": "other", "other_tenant": " south "}, ({"tenant": "south"}, False)),
        (
            {"for_tenant": "other", "other_tenant": "tenant = 7,plan=pro"},
            ({"tenant": "7", "plan": "pro"}, False),
        ),
        ({"for_tenant": "other"}, None),
        ({"for_tenant": "other", "other_tenant": "tenant="}, None),
    ],
)
def test_a_site_with_a_context_must_choose_the_tenant(editor, tenants, chosen, saved):
    assert "Only tenant = north (your own)" in read(editor, "article_add")
    submit(editor, url("article_add"), TYPED | chosen)
    assert articles("tenant", "all_tenants") == ([saved] if saved else [])


def test_a_tenant_can_be_typed_where_the_context_fails_for_the_admin(editor, configure):
    configure(CONTEXT=lambda request: {"tenant": request.tenant})
    submit(editor, url("article_add"), TYPED | {"for_tenant": "other", "other_tenant": "tenant = south"})
    assert articles("tenant") == [({"tenant": "south"},)]


def test_an_article_from_before_the_site_had_tenants_says_that_nobody_reads_it(editor, staff, write, tenants):
    article = write()
    assert "so nobody may read it" in read(editor, "article_changelist")
    assert "so nobody may read it" in read(staff("view_article"), "article_change", article.pk)
    assert list(errors(submit(editor, url("article_change", article.pk), {}))) == ["for_tenant"]


def test_a_page_left_open_does_not_undo_a_colleagues_restrictions(editor, write, tenants):
    address = url("article_change", write(all_tenants=True).pk)
    stale = Page(editor.get(address))
    restrictions = {
        "readers": "signed_in",
        "published": False,
        "for_tenant": "other",
        "other_tenant": "south",
    }
    submit(editor, address, restrictions)
    editor.post(address, stale.filled({"text": "Edited"}))
    assert articles("text", "readers", "published", "tenant", "all_tenants") == [
        ("Edited", "signed_in", False, {"tenant": "south"}, False)
    ]


def test_an_article_too_long_for_a_form_can_still_be_unpublished(editor, write, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 5000
    article = write(text="é" * 3000)
    assert "too long to edit here" in read(editor, "article_change", article.pk)
    submit(editor, url("article_change", article.pk), {"published": False})
    assert articles("text", "published") == [("é" * 3000, False)]


def test_a_text_too_long_for_the_index_is_refused(editor):
    refused = submit(editor, url("article_add"), TYPED | {"text": "a" * 2_000_001})
    assert "Split this one" in errors(refused)["text"][0]


def test_the_list_searches_filters_publishes_and_unpublishes(editor, write):
    returns, paying = write(), write("Zahlung", "Per Überweisung.", readers="signed_in")
    assert listed(editor, "article", q="Überweisung zahl") == [paying]
    assert listed(editor, "article", readers__exact="anyone") == [returns]
    editor.post(url("article_changelist"), {"action": "unpublish", "_selected_action": [paying.pk]})
    assert listed(editor, "article", published__exact=1) == [returns]
    both = {"action": "publish", "_selected_action": [returns.pk, paying.pk]}
    assert "Published 1 article." in Page(editor.post(url("article_changelist"), both, follow=True)).text
    assert articles("published") == [(True,), (True,)] and log() == ["Unpublished.", "Published."]


def test_a_viewer_cannot_publish_or_delete(staff, write):
    article = write(published=False)
    for action in ("publish", "delete_selected"):
        chosen = {"action": action, "_selected_action": article.pk, "post": "yes"}
        staff("view_article").post(url("article_changelist"), chosen)
    assert articles("published") == [(False,)]


def test_more_articles_can_be_deleted_at_once_than_a_form_has_fields(editor, write, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FIELDS = 10
    kept, doomed = write(), [write(f"Old {number}") for number in range(12)]
    address = url("article_changelist") + "?q=old"
    chosen = {"action": "delete_selected", "_selected_action": doomed[0].pk, "select_across": 1, "index": 0}
    confirmation = Page(editor.post(address, chosen))
    assert "delete 12 articles?" in confirmation.text
    editor.post(address, confirmation.fields)
    assert list(Article.objects.all()) == [kept]


def test_deleting_an_inbox_names_its_articles_and_needs_their_permission(staff, write):
    inbox = write(inbox=Inbox.objects.create(slug="old")).inbox
    assert staff("delete_inbox").post(url("inbox_delete", inbox.pk), {"post": "yes"}).status_code == 403
    allowed = staff("delete_inbox", "delete_article")
    assert "All its articles" in read(allowed, "inbox_delete", inbox.pk)
    allowed.post(url("inbox_delete", inbox.pk), {"post": "yes"})
    assert not Article.objects.exists()


def test_a_bad_file_is_named_and_loses_neither_the_others_nor_the_choices(editor, tenants):
    files = {
        "broken.pdf": b"%PDF-1.7 and no more",
        "returns.md": b"# Returns\n\nWithin 14 days.",
        "empty.txt": b"",
        "photo.png": b"\x89PNG",
        "hours.html": b"<title>Hours</title><p>From nine.</p>",
    }
    choices = {"readers": "signed_in", "for_tenant": "other", "other_tenant": "south"}
    response = upload(editor, files, **choices, published=False)
    problems = errors(response)["uploads"]
    assert all(
        name in text for name, text in zip(("broken.pdf", "empty.txt", "photo.png"), problems, strict=True)
    )
    assert "Added “Returns” from returns.md" in Page(response).text
    assert choices.items() <= Page(response).fields.items()
    assert articles("title", "readers", "tenant", "published") == [
        (title, "signed_in", {"tenant": "south"}, False) for title in ("Returns", "Hours")
    ]
    assert "From nine." in Article.objects.get(title="Hours").text


def test_pages_that_could_not_be_read_are_named(editor, monkeypatch):
    partly = files.PartlyRead(id="a.pdf", title="Terms", text="Page one.", problem="Page 2 is a picture.")
    monkeypatch.setattr(files, "read_file", lambda name, data: partly)
    upload(editor, {"a.pdf": b"%PDF"})
    assert "Only part of a.pdf was read. Page 2 is a picture." in read(editor, "article_changelist")
    assert articles("text") == [("Page one.",)]


def test_uploading_again_neither_doubles_a_file_nor_replaces_another(editor):
    outcomes = [(b"14", "Added “Returns”"), (b"14", "is here already"), (b"30", "has the same title")]
    for days, outcome in outcomes:
        upload(editor, {"returns.md": b"# Returns\n\n%s days." % days})
        assert outcome in read(editor, "article_changelist")
    assert [text[-8:] for (text,) in articles("text")] == ["14 days.", "30 days."]


def test_importing_again_updates_and_does_not_double(editor, write):
    write("Do you ship?", "Elsewhere.", inbox=Inbox.objects.create(slug="second"))
    first = "Question,Answer,Link\nDo you ship?,Yes.,/ship/\nGift wrap?,No.,\nOpen?,At nine.,"
    import_sheet(editor, first, inbox=Inbox.objects.get(slug="default").pk)
    Article.objects.filter(title="Gift wrap?").update(published=False)
    second = "Question,Answer\ndo you  ship,To Canada.\nGift wrap?,Yes.\nOpen?,At nine.\nParking?,None."
    import_sheet(editor, second, inbox=Inbox.objects.get(slug="default").pk)
    assert "4 questions: 1 added, 2 updated, 1 unchanged." in read(editor, "article_changelist")
    assert articles("text", "url", "published") == [
        ("Elsewhere.", "", True),
        ("To Canada.", "/ship/", True),
        ("Yes.", "", False),
        ("At nine.", "", True),
        ("None.", "", True),
    ]


def test_an_import_into_a_slow_source_withholds_only_the_answers_that_it_changes(editor):
    import_sheet(editor, "Question,Answer\nDo you ship tea?,Yes.\nDo you wrap tea?,No.")
    assert len(search("tea")) == 2
    IndexedSource.objects.update(read_seconds=30)
    import_sheet(editor, "Question,Answer\nDo you wrap tea?,Yes.\nDo you sell tea?,Yes.")
    assert [hit.title for hit in search("tea")] == ["Do you ship tea?"]


def test_an_uploaded_pdf_and_word_file_can_be_found_at_once(editor):
    upload(
        editor,
        {"a.pdf": pdf(line("Descale the kettle.", 700)), "b.docx": docx(paragraph("Oil the grinder."))},
    )
    assert [hit.text for word in ("descale", "oil") for hit in search(word)] == [
        "Descale the kettle.",
        "Oil the grinder.",
    ]


def test_an_import_changes_the_readers_but_leaves_other_tenants_alone(editor, tenants):
    for tenant, readers in (("north", "anyone"), ("south", "anyone"), ("north", "signed_in")):
        sheet = f"Question,Answer\nOpen?,In the {tenant}."
        import_sheet(editor, sheet, for_tenant="other", other_tenant=tenant, readers=readers)
    assert articles("text", "readers") == [("In the north.", "signed_in"), ("In the south.", "anyone")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Wrap?,Yes.,tel:123", "link"),
        (f"{'Why ' * 100},Yes.,", "300"),
        ("returns,No.,", "Rows 2 and 4"),
    ],
    ids=["link", "long", "twice"],
)
def test_one_bad_row_imports_nothing(editor, write, row, cause):
    write(text="Before.")
    problems = errors(import_sheet(editor, f"Question,Answer,Link\nReturns,After.,\nNew?,Yes.,\n{row}"))
    assert cause in problems["sheet"][0] and problems["sheet"][-1] == "Nothing was imported."
    assert articles("text") == [("Before.",)]
