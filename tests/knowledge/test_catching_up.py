"""What a search does, on other threads, about a source or a page that is out of date."""

import threading
import time
from contextvars import ContextVar

import pytest
from django.db import OperationalError, transaction

from masheev_django import Document, knowledge_source
from masheev_django.engine.knowledge import catching_up
from masheev_django.engine.knowledge.pace import Pace
from masheev_django.models import IndexedDocument, IndexedSource
from tests.site.models import Entry
from tests.support.waiting import wait_until

from .conftest import article, declare, ids, index, later

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_source_is_never_read_as_the_tenant_of_a_request_that_searches_in_a_transaction():
    tenant, read_as = ContextVar("tenant", default="nobody"), set()

    @knowledge_source(public=True, watch=[Entry])
    def entries():
        read_as.add(tenant.get())
        return [Document(id=entry.pk, text=entry.tool) for entry in Entry.objects.all()]

    deleted, kept = (Entry.objects.create(tool="kettle") for _ in range(2))
    index()
    deleted.delete()
    tenant.set("north")
    with transaction.atomic():
        assert ids("kettle") == [kept.pk]
    assert read_as == {"nobody"}


def test_a_reading_that_cannot_begin_is_not_tried_over_and_over(monkeypatch, caplog):
    def refuse(*arguments):
        raise OperationalError("the database is read-only")

    monkeypatch.setattr(catching_up, "read_source", refuse)
    declare()
    assert ids("refund") == []
    assert 1 <= caplog.text.count("could not be brought up to date") <= 2


def test_a_reading_that_outlasts_its_search_starts_to_rest(monkeypatch):
    rests, searched = [], threading.Event()
    monkeypatch.setattr(catching_up, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(Pace, "wait", lambda pace, seconds: rests.append(seconds))

    @knowledge_source(public=True)
    def large():
        searched.wait(30)
        for number in range(3):
            until = time.thread_time() + 0.01
            while time.thread_time() < until:
                yield Document(id=number, text="Kettles boil.")

    ids("kettle")
    searched.set()
    wait_until(IndexedSource.objects.filter(read_at__isnull=False).exists)
    assert rests


def test_a_page_that_hangs_is_read_once_and_keeps_no_other_source_waiting(help_pages, monkeypatch):
    asked, release = [], threading.Event()

    def hang(row, path):
        asked.append(path)
        release.wait(30)

    monkeypatch.setattr("masheev_django.engine.knowledge.sources.read_page", hang)
    with later(6):
        try:
            with monkeypatch.context() as patch:
                patch.setattr(catching_up, "_PATIENCE_SECONDS", 0.05)
                assert [ids("boils") for _ in range(5)] == [[]] * 5
            note = article("Mugs hold tea.")
            IndexedSource.objects.update(read_seconds=0)
            assert (ids("mugs"), asked) == ([note.pk], ["/pages/help/a"])
        finally:
            release.set()
            wait_until(lambda: not IndexedDocument.objects.filter(key="/pages/help/a").exists())
