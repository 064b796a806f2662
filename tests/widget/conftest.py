import pytest

from masheev_django.models import Inbox, InboxTool

from .driver import Chat, html


@pytest.fixture
def inbox(db):
    """Changes the default inbox: `inbox(greeting="Hi")`."""
    return lambda **fields: Inbox.objects.update_or_create(slug="default", defaults=fields)[0]


@pytest.fixture
def visit(server, page):
    """Loads a page that has the tag, with `tag` as its arguments and `script` after it."""

    def visit(tag="", script="", **more):
        page.goto(server.page(html(tag, script, **more)))
        return Chat(page)

    return visit


@pytest.fixture
def page_tools(server, inbox):
    for name in ("open_page", "read_page", "fill_form"):
        InboxTool.objects.create(inbox=inbox(), name=f"page.{name}", enabled=True)
