import pytest

from masheev_django.models import Article
from tests.site.models import Page

EDITOR = (
    *(f"{verb}_{model}" for verb in ("add", "change", "delete") for model in ("article", "pagesource")),
    *("view_inbox", "view_conversation"),
)


@pytest.fixture
def editor(staff, inbox):
    """An operator who looks after knowledge, and is no superuser."""
    return staff(*EDITOR)


@pytest.fixture
def write(inbox):
    def write(title="Returns", text="Send it back within 14 days.", **fields):
        return Article.objects.create(
            title=title, text=text, **{"inbox": inbox, "readers": "anyone"} | fields
        )

    return write


@pytest.fixture
def tenants(configure):
    configure(CONTEXT=lambda request: {"tenant": "north"})


@pytest.fixture
def help_pages(db):
    def page(path, title, body):
        html = f"<!doctype html><title>{title}</title><main><h1>{title}</h1>{body}</main>"
        Page.objects.create(path=path, template=html)

    page("help/", "Help", '<p>Ask us anything.</p><a href="hours">Hours</a> <a href="/pages/other">Other</a>')
    page("help/hours", "Opening hours", "<p>We open at nine on weekdays.</p>")
    page("other", "Elsewhere", "<p>Not under the path.</p>")
