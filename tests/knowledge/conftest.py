from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from masheev_django import Document, knowledge_source
from masheev_django.knowledge import declared_sources, search
from masheev_django.models import Article, Inbox, IndexedSource, PageSource
from tests.site.models import Page

from .embedders import Counting

HELP = {
    "returns": ("Returns", "You may send an unused item back within 45 days, for a full refund."),
    "shipping": ("Shipping", "We deliver to Ireland and Portugal. Parcels take four days."),
    "hours": ("Opening hours", "The showroom opens at nine on weekdays."),
}


@pytest.fixture(autouse=True)
def _own_sources():
    with declared_sources.isolated():
        yield


@pytest.fixture
def counting(configure):
    """Search by meaning with a tiny model. Gives the list of the passages that it has embedded."""
    configure(EMBEDDINGS={"PROVIDER": "tests.knowledge.embedders.Counting", "MODEL": "first"})
    Counting.embedded, Counting.failure = [], None
    return Counting.embedded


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


def declare(texts=HELP, name="help", **options):
    """Declares a source from a dictionary, which the test may go on changing, and returns that."""
    texts = dict(texts)

    def read():
        for key, value in texts.items():
            title, text = ("", value) if isinstance(value, str) else value
            yield Document(id=key, title=title, text=text, url=f"/help/{key}/")

    knowledge_source(name=name, **{"public": True} | options)(read)
    return texts


def index():
    call_command("masheev_index", stdout=(printed := StringIO()))
    return printed.getvalue()


def make_slow():
    """As if the source took too long for a search to read it."""
    index()
    IndexedSource.objects.update(read_seconds=30)


def later(minutes):
    return time_machine.travel(timezone.now() + timedelta(minutes=minutes))


def ids(query, **options):
    return [hit.id for hit in search(query, **options)]


def article(text, inbox="default", **fields):
    inbox = Inbox.objects.get_or_create(slug=inbox)[0]
    return Article.objects.create(inbox=inbox, text=text, **{"title": "Note", "readers": "anyone"} | fields)


def sent(request):
    """All the text of a request to the model, but for the model's own earlier answers."""
    said = [entry.text for entry in request.history if entry.role == "user"]
    results = [call.result for entry in request.history for call in entry.calls]
    return "\n".join([request.instructions, *said, *results, str(request.passages)])
