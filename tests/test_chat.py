from decimal import Decimal
from io import StringIO

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.core.management import CommandError, call_command

from masheev_django import Chat, tool
from masheev_django.testing import call, call_tool, scripted_model
from masheev_django.tools import registry
from tests.api.client import runs
from tests.support.citing import SOURCE, TEXT, cited_answer


async def test_the_async_forms_run_a_turn_outside_any_transaction(transactional_db):
    with scripted_model(call("send_note", to="x"), "Sent."):
        chat = Chat()
        assert (await chat.asend("send")).status == "approval_required"
        assert (await chat.aapprove()).content == "Sent."


def test_call_tool_applies_sign_in_and_validation(user):
    assert call_tool("refund", order_id=1, amount=Decimal("1.10"), user=user).data == {"refunded": "1.10"}
    assert not call_tool("refund", order_id=1, amount="1").success
    assert "amount" in call_tool("refund", order_id=1, amount="much", user=user).error
    assert len(runs()) == 1
    with pytest.raises(LookupError, match="refund"):
        call_tool("refnud")


def test_the_caller_reads_what_a_tool_saved_in_the_session(db):
    session = SessionStore()
    session["count"] = 1
    with registry.isolated():

        @tool(public=True)
        def count(ctx) -> None:
            """Count."""
            ctx.session["count"] += 1

        call_tool("count", session=session)
        assert session["count"] == 2
        with scripted_model(call("count"), "Done."):
            Chat(session=session).send("count")
    assert session["count"] == 3


def test_a_script_that_runs_out_fails_the_test(db):
    with (
        pytest.raises(AssertionError, match="more than it has steps"),
        scripted_model(call("echo", text="a")),
    ):
        Chat().send("go")


def test_the_terminal_chat_asks_for_approval_and_prints_no_escapes(db, monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO("send it\n Yes \n"))
    output = StringIO()
    with scripted_model(call("send_note", to="x"), "Sent.\x1b[2J"):
        call_command("masheev_chat", stdout=output)
    assert "Send a note to x?" in output.getvalue()
    assert "assistant> Sent.\ufffd[2J" in output.getvalue()
    assert runs() == ["send_note"]


def test_commands_name_what_is_missing(db):
    with pytest.raises(CommandError, match="There are: default"):
        call_command("masheev_chat", inbox="nope")
    with pytest.raises(CommandError, match="No user"):
        call_command("masheev_key", user="nobody")


def test_a_turn_has_its_sources_and_the_terminal_chat_prints_them(db, model, monkeypatch):
    model.script(cited_answer(), cited_answer())
    assert [source.wire() for source in Chat().send("How long?").sources] == [SOURCE]
    monkeypatch.setattr("sys.stdin", StringIO("How long?\n"))
    call_command("masheev_chat", stdout=(output := StringIO()))
    assert f"assistant> {TEXT}\n  [1] Returns https://shop.example/returns/\n" in output.getvalue()
