"""Serving processes index by themselves."""

import time

import pytest
from django.conf import settings

from masheev_django.models import Counter, IndexedSource, Passage, ShortVector
from tests.site.models import Entry, Page, Release
from tests.support.waiting import wait_until

from .conftest import article

EMBEDDINGS = {"PROVIDER": "tests.knowledge.embedders.Counting", "MODEL": "first"}


@pytest.fixture
def start(serve):
    def start(embeddings=EMBEDDINGS, **options):
        apps = [*settings.INSTALLED_APPS, "tests.knowledge.notes"]
        server = serve(INSTALLED_APPS=apps, MASHEEV={"EMBEDDINGS": embeddings}, **options)
        server.visitor()  # the first request starts its worker
        return server

    return start


def is_being_read():
    return IndexedSource.objects.filter(progress__isnull=False).exists() and Entry.objects.exists()


@pytest.mark.parametrize("wsgi", [False, True])
def test_a_server_indexes_unasked_and_answers_with_sources(start, model, wsgi):
    Page.objects.create(path="returns", template="A refund.")
    server = start(wsgi=wsgi)
    wait_until(ShortVector.objects.exists)
    model.script("Yes [1].", "Soon [1].", "No [1].")
    visitor = server.visitor()
    assert visitor.say("Reimbursement?")["sources"] == [
        {"number": 1, "title": "returns", "url": "/pages/returns"}
    ]

    note = article("Parcels take four days.", title="Shipping")
    assert server.visitor().say("Parcels?")["sources"][0]["title"] == "Shipping"
    note.delete()
    assert "four days" in str(model.requests[-1])
    visitor.say("Parcels?")
    assert "four days" not in str(model.requests[-1])
    assert "Traceback" not in server.log


def test_a_server_with_another_embedding_model_embeds_again(start):
    Page.objects.create(path="returns", template="A refund.")
    first = start()
    wait_until(ShortVector.objects.exists)
    first.kill()
    Counter.objects.update(expires=time.time())
    old = ShortVector.objects.get().embedder
    start(EMBEDDINGS | {"MODEL": "second"})
    wait_until(ShortVector.objects.exclude(embedder=old).exists)


def test_one_process_reads_while_the_site_writes_and_turns_go_on_and_another_takes_over_if_it_dies(
    start, model
):
    for path in ("first", "wait", "last", "very-last"):
        Page.objects.create(path=path, template="A refund.")
    first = start()
    wait_until(is_being_read)
    second = start()
    model.script("Hello.")
    assert second.visitor().say("Refund?")["content"] == "Hello."
    Page.objects.filter(path="last").update(
        template="Parcels."
    )  # SQLite would refuse it under an open cursor
    assert (Entry.objects.count(), Passage.objects.count()) == (1, 0)

    first.kill()
    Release.objects.create()
    Counter.objects.update(expires=time.time())  # as after 15 seconds
    wait_until(lambda: ShortVector.objects.count() == 4)
    assert Entry.objects.count() == 2
