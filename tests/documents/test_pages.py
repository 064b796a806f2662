"""The site's own pages are read as an anonymous visitor sees them, and reading leaves no trace."""

import gzip
from contextvars import ContextVar
from ipaddress import ip_address
from itertools import repeat

import django
import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.decorators import login_required
from django.contrib.sessions.models import Session
from django.contrib.sitemaps import Sitemap
from django.contrib.sitemaps import views as sitemap_views
from django.core.cache import cache
from django.core.signals import request_finished, request_started
from django.db import connection
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import get_script_prefix, path, reverse
from django.utils import translation
from django.views.decorators.cache import cache_page

from masheev_django.documents import pages
from masheev_django.documents.document import Document, Skipped, Unreadable
from masheev_django.documents.pages import preview_pages, read_page, read_pages
from masheev_django.models.knowledge import PageSource

ORIGIN = "https://shop.example"
HELP = PageSource(origin=ORIGIN, path="/help/")
SITEMAP = PageSource(origin=ORIGIN, path="/sitemap.xml", is_sitemap=True)
PASSWORD = "<h1>Password required</h1><form><input type=password></form>"


def links(*addresses):
    return "<h1>Help</h1><nav>" + "".join(f'<a href="{each}">Link</a>' for each in addresses)


def xml(text):
    return HttpResponse(text, content_type="application/xml")


def urlset(*addresses, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>\n{each}</loc></{entry}>" for each in addresses)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def ids(source):
    return [each.id for each in read_pages(source)]


def crash(request):
    connection.cursor().execute("SELECT * FROM no_such_table")


def test_links_are_followed_under_the_path_one_page_at_a_time(site):
    asked = site(
        {
            "help/": links(
                "returns", "größe/#top", "/helpers/", "https://other.example/help/x/", "%2e%2e/x/"
            ),
            "help/returns/": '<title>Returns | Acme</title><p>45 days. <a href="../../x/">Form</a>',
            "help/größe/": "Sizes",
            "helpers/": "No",
            "help/x/": "No",
        }
    )
    reading = read_pages(HELP)
    assert next(reading).title == "Help"
    assert asked == ["/help/"]
    assert list(reading) == [
        Document(
            id="/help/gr%C3%B6%C3%9Fe/",
            title="/help/gr%C3%B6%C3%9Fe/",
            text="Sizes",
            url=f"{ORIGIN}/help/gr%C3%B6%C3%9Fe/",
        ),
        Document(
            id="/help/returns/",
            title="Returns",
            text=f"45 days. [Form]({ORIGIN}/x/)",
            url=f"{ORIGIN}/help/returns/",
        ),
    ]


@pytest.mark.parametrize(
    "page",
    [
        HttpResponse("Gone", status=410),
        HttpResponse("No", status=403),
        login_required(lambda request: "Secret"),
        redirect("https://other.example/help/a/"),
        '<meta name="ROBOTS" content="NoIndex, follow">Text',
        '<meta name="robots" content="none">Text',
        HttpResponse("Text", headers={"X-Robots-Tag": "noarchive, noindex"}),
        '<meta http-equiv="refresh" content="0; url=/">Moved',
        PASSWORD,
        JsonResponse({"a": "Text"}),
        StreamingHttpResponse(repeat("data: 1\n\n"), content_type="text/event-stream"),
        '<div id="app"></div>',
    ],
)
def test_a_page_that_is_not_public_html_is_left_out(site, page):
    site({"help/": links("a/"), "help/a/": page})
    assert ids(HELP) == ["/help/"]
    assert read_page(HELP, "/help/a/") is None


@pytest.mark.parametrize(
    "page",
    [
        '<meta name="robots" content="max-image-preview: none">Text',
        "<header><form><input type=password></form></header>Text",
        HttpResponse("Text".encode("utf-16"), content_type="text/html; charset=utf-16"),
        lambda request: StreamingHttpResponse(["Te", "xt"]),
    ],
)
def test_a_public_page_is_read(site, page):
    site({"help/a/": page})
    assert read_page(HELP, "/help/a/").text == "Text"


async def endless():
    while True:
        yield "x" * 100_000


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        (crash, "answered 500"),
        (HttpResponse(status=429), "answered 429"),
        (lambda request: StreamingHttpResponse(repeat("x" * 100_000)), "larger than 5 MB"),
        (lambda request: StreamingHttpResponse(endless()), "larger than 5 MB"),
        (lambda request: StreamingHttpResponse(map(crash, [request])), "failed while"),
    ],
)
def test_a_page_that_fails_is_skipped_and_the_rest_are_read(site, page, problem):
    site(
        {"help/": links("a/", "b/"), "help/a/": page, "help/b/": lambda request: str(Session.objects.count())}
    )
    _, failed, last = read_pages(HELP)
    assert isinstance(failed, Skipped)
    assert problem in failed.problem
    assert last.text == "0"


def test_one_page_is_read_only_if_the_source_covers_it(site):
    asked = site({"help/": "Help", "staff/": "No"})
    for outside in ("/staff/", "/help/../staff/", "//other.example/help/", "https://other.example/help/"):
        assert read_page(HELP, outside) is None
    assert asked == []


def test_links_that_act_are_not_followed(site):
    acting = ["logout/", "basket/add/1/", "add-to-cart/1/", "?clear=1", "search/"]
    asked = site(
        {
            "help/": links(*acting, "topic/delete/") + '<a rel="nofollow" href="buy/">Buy</a>',
            "robots.txt": HttpResponse("User-agent: *\n\nDisallow: /help/search", content_type="text/plain"),
            "help/topic/<slug>/": lambda request, slug: "How to delete an account",
        }
        | dict.fromkeys(["help/logout/", "help/basket/add/<pk>/", "help/add-to-cart/<pk>/"], "No")
        | dict.fromkeys(["help/buy/", "help/search/"], "No")
    )
    assert ids(HELP) == ["/help/", "/help/topic/delete/"]
    assert asked == ["/help/", "/robots.txt", "/help/topic/delete/"]


def test_robots_txt_does_not_overrule_the_chosen_path(site):
    site({"help/": links("a/"), "help/a/": "A", "robots.txt": "User-agent: *\nDisallow: /"})
    assert ids(HELP) == ["/help/", "/help/a/"]


def test_a_lists_later_pages_are_read_for_their_links(site):
    def listing(request):
        return links("b/") if request.GET else links("a/", "?page=2")

    site({"help/": listing, "help/a/": "A", "help/b/": "B"})
    assert ids(HELP) == ["/help/", "/help/a/", "/help/b/"]


def test_endless_links_end(site, monkeypatch):
    site(
        {
            "help/": links("1/", "loop/"),
            "help/<int:month>/": lambda request, month: f'Month {month} <a href="../{month + 1}/">Next</a>',
            "help/<path:rest>": lambda request, rest: 'Lost? <a href="loop/">Go</a>',
        }
    )
    *read, beyond = read_pages(HELP)
    assert len(read) == 27
    assert (beyond.id, "25 clicks" in beyond.problem) == ("/help/26/", True)
    monkeypatch.setattr(pages, "MOST_LINKED_PAGES", 5)
    assert [type(each) for each in read_pages(HELP)] == [Document] * 4 + [Skipped]


def test_of_two_copies_the_canonical_one_is_kept(site):
    head = '<title>%s</title><link rel="canonical" href="https://example.com/help/%s">'
    site(
        {
            "help/": links("sale/mug/", "hat/"),
            "help/sale/mug/": head % ("Mug", "mug/") + "A mug, on sale",
            "help/mug/": head % ("Mug", "mug/") + "A mug",
            "help/hat/": head % ("Hat", "") + "A hat",  # as when a base template names the same page for all
        }
    )
    assert ids(HELP) == ["/help/", "/help/hat/", "/help/mug/"]


def test_a_page_sees_an_anonymous_stranger_and_nothing_of_the_caller(site):
    tenant, seen = ContextVar("tenant", default="none"), []

    def page(request):
        address = ip_address(request.META["REMOTE_ADDR"])
        seen.extend([request.user.is_anonymous, request.COOKIES, address.is_private, tenant.get()])
        seen.extend([translation.get_language(), request.build_absolute_uri()])
        tenant.set("page")
        return "Text"

    site({"help/": page})
    tenant.set("caller")
    with translation.override("de"):
        preview_pages(HELP, 5)
        assert (translation.get_language(), tenant.get()) == ("de", "caller")
    assert seen == [True, {}, False, "none", "en", f"{ORIGIN}/help/"]


def test_reading_stores_no_session_and_sends_no_request_signal(site):
    keys, signals = set(), []

    def page(request):
        request.session["seen"] = request.session.get("seen", 0) + 1
        request.session.save()
        keys.add(request.session.session_key)
        return str(request.session["seen"])

    def note(**kwargs):
        signals.append(kwargs)

    site({"help/": page})
    request_started.connect(note)
    request_finished.connect(note)
    assert [read_page(HELP, "/help/").text for _ in range(2)] == ["1", "1"]
    assert (Session.objects.count(), len(keys - {None}), signals) == (0, 1, [])


def test_the_page_cache_is_neither_read_nor_filled(site, client):
    texts = iter(["One", "Two", "Three"])
    site({}, path("help/", cache_page(600)(lambda request: HttpResponse(next(texts)))))
    try:
        assert read_page(HELP, "/help/").text == "One"
        assert client.get("/help/", secure=True, HTTP_HOST="shop.example").content == b"Two"
        assert read_page(HELP, "/help/").text == "Three"
        assert client.get("/help/", secure=True, HTTP_HOST="shop.example").content == b"Two"
    finally:
        cache.clear()


def test_a_site_with_https_a_script_prefix_and_languages_is_read(site, settings):
    settings.SECURE_SSL_REDIRECT, settings.FORCE_SCRIPT_NAME = True, "/shop"
    site(
        {},
        *i18n_patterns(
            path("help/", lambda request: HttpResponse(links(reverse("a"), "/shop/de/help/a/"))),
            path("help/a/", lambda request: HttpResponse(request.LANGUAGE_CODE), name="a"),
        ),
    )
    for start in ("/shop/help/", "help", "/en/help/"):
        source = PageSource(origin="http://Shop.example/", path=start)
        assert [each.url for each in read_pages(source)] == [
            f"{ORIGIN}/shop/en/help/",
            f"{ORIGIN}/shop/en/help/a/",
        ]
        assert read_page(source, "/shop/en/help/a/").text == "en"
    assert [each.text for each in read_pages(PageSource(origin=ORIGIN, path="/de/help/a/"))] == ["de"]
    assert get_script_prefix() == "/"


class Numbers(Sitemap):
    limit = 2

    def items(self):
        return [1, 2, 3]

    def location(self, item):
        return f"/{item}/"

    def get_domain(self, site=None):
        return "example.com"


@pytest.mark.parametrize("start", ["/sitemap.xml", "/sitemap-numbers.xml"])
def test_djangos_sitemaps_are_read_with_their_later_pages(site, settings, start):
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django.contrib.sitemaps"]
    maps = {"sitemaps": {"numbers": Numbers}}
    site(
        {"<int:number>/": lambda request, number: f'Page {number} <a href="/9/">Unlisted</a>'},
        path("sitemap.xml", sitemap_views.index, maps | {"sitemap_url_name": "section"}),
        path("sitemap-<section>.xml", sitemap_views.sitemap, maps, name="section"),
    )
    source = PageSource(origin=ORIGIN, path=start, is_sitemap=True)
    assert [each.url for each in read_pages(source)] == [f"{ORIGIN}/{number}/" for number in (1, 2, 3)]


def test_a_sitemap_that_is_not_full_is_not_asked_for_a_second_page(site, settings, caplog):
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django.contrib.sitemaps"]
    maps = {"sitemaps": {"numbers": type("Roomy", (Numbers,), {"limit": 4})}}
    site(
        {"<int:number>/": lambda request, number: f"Page {number}"}, path("map", sitemap_views.sitemap, maps)
    )
    assert len(list(read_pages(PageSource(origin=ORIGIN, path="/map", is_sitemap=True)))) == 3
    assert "Not Found" not in caplog.text


def test_a_sitemap_gives_only_this_hosts_pages(site):
    listed = urlset(
        f"{ORIGIN}/a", "https://other.example/b/", "http://shop.example/c/?id=1&amp;x=2", "http://["
    )
    listed = listed.replace("</url>", "<i:image xmlns:i='i'><i:loc>/b/</i:loc></i:image></url>")
    site(
        {
            "sitemap.xml": xml(urlset("/sitemap.xml", "/one.xml.gz", root="sitemapindex", entry="sitemap")),
            "one.xml.gz": HttpResponse(gzip.compress(listed.encode()), content_type="application/gzip"),
        }
        | {"a/": "A", "b/": "B", "c/": "C"}
    )
    assert ids(SITEMAP) == ["/c/?id=1&x=2", "/a/"]


@pytest.mark.parametrize(
    ("sitemap", "cause"),
    [
        (HttpResponse(status=404), "answered 404"),
        (crash, "answered 500"),
        (xml(urlset("/a/")[:-4]), "not a valid sitemap: unclosed token"),
        (xml("<rss></rss>"), "starts with <rss>"),
        ("<!doctype html><p>Hello", "is a web page"),
        (xml('<!DOCTYPE urlset [<!ENTITY a "aaaa">]>' + urlset("&a;")), "DOCTYPE"),
        (xml(urlset("/lost.xml", root="sitemapindex", entry="sitemap")), "/lost.xml answered 404"),
        (xml(urlset("https://a.example/", "https://b.example/")), "no page on shop.example"),
        (xml(urlset(*(f"/{number}/" for number in range(10_001)))), "more than 10,000 pages"),
        (redirect("https://www.shop.example/sitemap.xml"), "redirects to www.shop.example"),
        (redirect("/sitemap.xml"), "keeps redirecting"),
    ],
)
def test_a_broken_sitemap_is_unreadable(site, sitemap, cause):
    site({"sitemap.xml": sitemap})
    with pytest.raises(Unreadable, match=cause):
        next(read_pages(SITEMAP))


@pytest.mark.parametrize(
    ("origin", "start", "cause"),
    [
        ("https://other.example", "/help/", "not in ALLOWED_HOSTS"),
        ("https://shop.example@other.example", "/help/", "not in ALLOWED_HOSTS"),
        ("shop.example", "/help/", "not a site's address"),
        ("https://shop.example:x", "/help/", "not a site's address"),
        (ORIGIN, "https://other.example/help/", "not a path on shop.example"),
        (ORIGIN, "/lost/", "answered 404"),
        (ORIGIN, "/sitemap.xml", "If it is a sitemap"),
    ],
)
def test_a_wrong_host_or_start_is_unreadable(site, origin, start, cause):
    site({"help/": "Help", "sitemap.xml": xml(urlset())})
    with pytest.raises(Unreadable, match=cause):
        ids(PageSource(origin=origin, path=start))


@pytest.mark.parametrize("source", [HELP, SITEMAP], ids=["links", "sitemap"])
@pytest.mark.parametrize(
    ("wall", "cause"),
    [
        (login_required(lambda request: "Secret"), "redirects to https://shop.example/accounts/login/"),
        (redirect("https://sso.example/authorize"), "redirects to https://sso.example"),
        (HttpResponse(status=401), "answered 401"),
        (PASSWORD, "asks for a password"),
    ],
)
def test_the_preview_of_a_site_behind_a_login_says_why_it_has_no_pages(site, source, wall, cause):
    site({"help/": wall, "sitemap.xml": wall})
    with pytest.raises(Unreadable, match=cause):
        preview_pages(source, 5)


def test_the_reader_may_rest_between_pages_that_give_nothing(site):
    site({"sitemap.xml": xml(urlset("/1/", "/2/", "/3/")), "<int:number>/": HttpResponse(status=403)})
    steps = []
    assert list(read_pages(SITEMAP, lambda: steps.append(1))) == [] and len(steps) == 3


def test_a_page_that_keeps_crashing_is_mailed_to_the_admins_once(site, settings, mailoutbox, client):
    settings.ADMINS = ["admin@example.com"] if django.VERSION >= (6,) else [("Admin", "admin@example.com")]
    site({"sitemap.xml": xml(urlset("/broken-twice/")), "broken-twice/": lambda request: 1 / 0})
    for _ in range(2):
        assert [type(each) for each in read_pages(SITEMAP)] == [Skipped]
    assert len(mailoutbox) == 1
    client.raise_request_exception = False
    client.get("/broken-twice/", headers={"host": "shop.example"})
    assert len(mailoutbox) == 2


def test_a_preview_reads_no_more_than_it_needs(site):
    asked = site(
        {
            "sitemap.xml": xml(urlset(*(f"/{number}/" for number in range(100)))),
            "<int:number>/": lambda request, number: str(number) if number < 3 else HttpResponse(status=403),
        }
    )
    assert [each.text for each in preview_pages(SITEMAP, 2)] == ["0", "1"]
    assert len(asked) == 3
    assert len(preview_pages(SITEMAP, 4)) == 3
    assert len(asked) == 3 + 41
