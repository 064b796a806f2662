"""The pages of a Wagtail site and of an Oscar shop are read for knowledge."""

import json

import pytest

from . import test_oscar as oscar
from . import test_wagtail as wagtail

pytestmark = [pytest.mark.venv, pytest.mark.timeout(600)]

READ = """
import json
from django.apps import apps
from masheev_django.documents.pages import read_pages
from masheev_django.models.knowledge import PageSource

def rows():
    return {each._meta.label: each._base_manager.count() for each in apps.get_models() if each._meta.managed}

before = rows()
source = PageSource(origin="http://localhost:8000", path=%r, is_sitemap=%r)
pages = {page.id: [page.title, page.text] for page in read_pages(source)}
print(json.dumps([pages, [label for label, count in rows().items() if count != before[label]]]))
"""
SITEMAP = """
from wagtail.contrib.sitemaps.views import sitemap
urlpatterns.insert(0, path("sitemap.xml", sitemap))
"""
MORE_ROWS = """
locked = home.add_child(instance=HomePage(title="Locked", slug="locked"))
locked.view_restrictions.create(restriction_type="password", password="x")
home.add_child(instance=HomePage(title="Draft", slug="draft", live=False))
"""
LINKS = "".join(f"<a href='/{slug}/'>Go</a>" for slug in ("who-we-are", "staff", "locked", "draft", "admin"))


def read(site, path, is_sitemap=False):
    """Returns each page's title and text, and the models whose rows the reading changed in number."""
    return json.loads(site.manage("shell", "--no-imports", "-c", READ % (path, is_sitemap)).splitlines()[-1])


def test_only_wagtails_public_pages_are_read(site):
    site.run("-m", "wagtail.bin.wagtail", "start", "mysite", ".")
    (site.directory / "mysite/settings.py").symlink_to("settings/dev.py")
    site.add("INSTALLED_APPS += ['django.contrib.sitemaps']", to="mysite/settings.py")
    site.add(SITEMAP, to="mysite/urls.py")
    (site.directory / "home/templates/home/home_page.html").write_text(wagtail.PAGE.replace("Menu", LINKS))
    site.install("", wagtail.ROWS + MORE_ROWS)

    public = {"/": ["Home", "# Home"], "/about/": ["About us", "# About us"]}
    assert read(site, "/sitemap.xml", is_sitemap=True) == [public, []]
    assert read(site, "/") == [public, []]


def test_oscars_catalogue_is_read_and_leaves_no_basket(site):
    site.create(oscar.SETTINGS, oscar.URLS)
    site.install("", oscar.ROWS)

    pages, changed = read(site, "/")
    title, text = pages["/catalogue/linen-shirt_1/"]
    assert title == "Linen shirt"
    assert "£20.00" in text
    assert "Browse store" not in text
    assert "/accounts/login/" not in pages
    assert changed == ["analytics.ProductRecord", "thumbnail.KVStore"]  # as for any visitor
