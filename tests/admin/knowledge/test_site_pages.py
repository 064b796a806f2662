import pytest

from masheev_django.models import PageSource

from ..pages import Page, submit, url

UNDER_HELP = {"is_sitemap": "False", "path": "/pages/help/", "readers": "anyone"}
SITEMAP = {"is_sitemap": "True", "path": "/sitemap.xml", "readers": "anyone"}


def test_pages_under_a_path_are_saved_only_after_their_own_preview(editor, inbox, help_pages):
    address = url("pagesource_add")
    preview = Page(submit(editor, address, UNDER_HELP))
    assert "not saved yet" in preview.text and "Reading passes no proxy" in preview.text
    assert "found 2 pages" in preview.text and "We open at nine" in preview.text
    assert "Not under the path" not in preview.text
    for other in ({"path": "/pages/other"}, {"origin": "http://127.0.0.1"}, {"previewed": "forged"}):
        assert "not saved yet" in Page(editor.post(address, preview.filled(other))).text
    assert not PageSource.objects.exists()
    assert editor.post(address, preview.fields).url == url("inbox_knowledge", inbox.pk)
    assert str(PageSource.objects.get()) == "http://testserver/pages/help/"


def test_previewing_saves_nothing_and_needs_only_the_address(editor, help_pages):
    for readers in (False, "anyone"):
        page = Page(submit(editor, url("pagesource_add"), UNDER_HELP | {"readers": readers, "_preview": ""}))
        assert "Opening hours" in page.text and "required" not in page.text
    assert not PageSource.objects.exists()


def test_a_path_without_pages_cannot_be_saved(editor):
    preview = Page(submit(editor, url("pagesource_add"), UNDER_HELP))
    assert "404" in preview.text
    editor.post(url("pagesource_add"), preview.fields)
    assert not PageSource.objects.exists()


def test_only_a_changed_address_needs_another_preview(editor, help_pages):
    submit(editor, url("pagesource_add"), SITEMAP)
    address = url("pagesource_change", PageSource.objects.get().pk)
    preview = Page(submit(editor, address, UNDER_HELP))
    assert PageSource.objects.get().is_sitemap
    editor.post(address, preview.fields)
    assert submit(editor, address, {"readers": "signed_in"}).status_code == 302
    assert PageSource.objects.values_list("path", "readers").get() == ("/pages/help/", "signed_in")


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        ({"origin": "Shop.localhost/", "path": "sitemap.xml"}, "https://shop.localhost/sitemap.xml"),
        ({"path": "http://testserver/a/sitemap.xml#top"}, "http://testserver/a/sitemap.xml"),
        ({"origin": "https://other.example"}, "not in ALLOWED_HOSTS"),
        ({"origin": "ftp://testserver"}, "is not this site"),
        ({"origin": "http://testserver@other.example"}, "is not a site"),
        ({"path": "https://other.example/sitemap.xml"}, "Write a path on that host"),
        ({"path": "//other.example/sitemap.xml"}, "Write a path on that host"),
        ({"readers": False}, "This field is required"),
    ],
)
def test_the_address_must_be_this_sites_own(editor, typed, outcome):
    response = submit(editor, url("pagesource_add"), SITEMAP | typed)
    if outcome.startswith("http"):
        assert str(PageSource.objects.get()) == outcome
    else:
        assert outcome in Page(response).text and not PageSource.objects.exists()


def test_the_same_pages_are_not_added_twice(editor):
    submit(editor, url("pagesource_add"), SITEMAP)
    assert "reads those pages already" in Page(submit(editor, url("pagesource_add"), SITEMAP)).text


def test_the_menu_lists_them_only_for_those_with_no_other_way_in(editor, staff):
    assert url("pagesource_changelist") not in editor.get("/admin/").text
    assert url("pagesource_changelist") in staff("view_pagesource").get("/admin/").text
