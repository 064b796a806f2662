"""How a serving process calls signal receivers."""

from threading import Event
from types import SimpleNamespace

import pytest
from django.dispatch import Signal

from masheev_django.engine.base import current_worker
from masheev_django.engine.base.site_code import receivers
from masheev_django.engine.base.site_code.receivers import send_signal
from tests.support import wait_until


@pytest.fixture
def unstuck(db, monkeypatch):
    monkeypatch.setattr(current_worker, "serving", SimpleNamespace(accepting=True))
    yield (event := Event())
    event.set()


def test_one_conversations_signals_reach_different_receivers_in_order(unstuck, monkeypatch, caplog):
    monkeypatch.setattr(receivers, "_PATIENCE_SECONDS", 30)
    asked, decided, heard = Signal(), Signal(), []

    def on_asked(number, **kwargs):
        heard.append(number)
        raise SystemError("broken")

    async def on_decided(number, signal, sender):
        heard.append(number if (signal, sender) == (decided, str) else None)

    asked.connect(on_asked)
    decided.connect(on_decided)
    for number in range(20):
        send_signal("conversation", (asked, decided)[number % 2], str, number=number)
    wait_until(lambda: len(heard) == 20)
    assert heard == list(range(20))
    assert caplog.text.count("SystemError: broken") == 10


def test_a_hung_receiver_holds_up_only_its_own_signals_of_that_conversation(unstuck, monkeypatch):
    monkeypatch.setattr(receivers, "_PATIENCE_SECONDS", 0.01)
    signal, mailed, noted = Signal(), [], []

    def mail(what, **kwargs):
        if what == "a1":
            unstuck.wait()
        mailed.append(what)

    def note(what, **kwargs):
        noted.append(what)

    signal.connect(mail)
    signal.connect(note)
    for what in ("a1", "a2", "b1", "a3"):
        send_signal(what[0], signal, str, what=what)
    wait_until(lambda: len(noted) == 4 and mailed)
    assert (mailed, [what for what in noted if what[0] == "a"]) == (["b1"], ["a1", "a2", "a3"])
    unstuck.set()
    wait_until(lambda: mailed == ["b1", "a1", "a2", "a3"])


def test_a_receiver_that_hangs_for_every_conversation_leaves_threads_for_others(unstuck, monkeypatch):
    monkeypatch.setattr(receivers, "_PATIENCE_SECONDS", 0.01)
    signal, noted = Signal(), []
    signal.connect(lambda **kwargs: unstuck.wait(), weak=False)
    signal.connect(lambda **kwargs: noted.append(True), weak=False)
    for conversation in range(2 * receivers._THREADS):
        send_signal(conversation, signal, str)
    wait_until(lambda: len(noted) == 2 * receivers._THREADS)
