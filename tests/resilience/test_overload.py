from concurrent.futures import ThreadPoolExecutor
from threading import Event

from masheev_django import Chat
from masheev_django.engine.base import threads
from masheev_django.engine.steps import tool_call
from masheev_django.testing import call, scripted_model
from tests.site.models import Entry


def test_a_call_that_finds_no_free_thread_is_refused_in_the_end(transactional_db, monkeypatch):
    usual_pool, unstuck = threads._pool, Event()
    with ThreadPoolExecutor(1) as tools:
        tools.submit(unstuck.wait, 30)
        monkeypatch.setattr(threads, "_pool", lambda name: tools if name == "tools" else usual_pool(name))
        monkeypatch.setattr(tool_call, "_START_PATIENCE_SECONDS", 0.2)
        with scripted_model(call("echo", text="x"), "Please try later.") as model:
            turn = Chat().send("Hello.")
        unstuck.set()

    assert (turn.status, turn.tools[0].state) == ("done", "failed")
    assert "too busy" in model.results[0]
    assert not Entry.objects.exists()
