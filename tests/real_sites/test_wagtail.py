"""What `wagtail start` makes: a catch-all URL with an unnamed group, and no asgi.py."""

import pytest

from tests.install.project import TAG
from tests.support import call

pytestmark = [pytest.mark.venv, pytest.mark.timeout(600)]

GLUE = 'view_tool("wagtail_serve", name="read_page", description="Read a page of this site.")'
PAGE = "{% extends 'base.html' %}{% block content %}<nav>Menu</nav><h1>{{ page.title }}</h1>{% endblock %}"
ROWS = """
from home.models import HomePage
from wagtail.contrib.redirects.models import Redirect

home = HomePage.objects.get()
about = home.add_child(instance=HomePage(title="About us", slug="about"))
staff = home.add_child(instance=HomePage(title="Staff only", slug="staff"))
staff.view_restrictions.create(restriction_type="login")
Redirect.add_redirect("/who-we-are", about)
"""


def test_pages_are_read_as_the_visitor(site):
    site.run("-m", "wagtail.bin.wagtail", "start", "mysite", ".")
    # Its settings are a package, whose dev.py is the file that the README's lines go in.
    (site.directory / "mysite/settings.py").symlink_to("settings/dev.py")
    site.replace("mysite/templates/base.html", "</body>", f"{TAG}</body>")
    (site.directory / "home/templates/home/home_page.html").write_text(PAGE)
    site.install(GLUE, ROWS)
    page = site.browser("/")

    assert site.ask(page, call("read_page", path="/about/")) == "About us"
    assert "About us" in site.ask(page, call("read_page", path="who-we-are"))
    assert "must sign in" in site.ask(page, call("read_page", path="staff"))
    assert "cannot address" in site.ask(page, call("read_page", path="admin/"))
