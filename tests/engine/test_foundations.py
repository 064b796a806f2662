"""Turns, message parts, the prompt's contributors, and model calls outside a conversation."""

import threading

import pytest
from asgiref.sync import async_to_sync
from django.db import IntegrityError, transaction
from django.utils import timezone

from masheev_django import Chat, engine, tool
from masheev_django.conf import ModelConfig
from masheev_django.models import Approval, Conversation, Inbox, InboxTool, ToolCall, Turn
from masheev_django.providers import Entry, File, ModelRequest, Provider, ProviderError, Reply, Source
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, ok
from tests.support import fail

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def test_each_turn_is_a_row_with_its_outcome(db):
    chat = Chat()
    with scripted_model(
        call("echo", text="a"), '{"total": 3}', ProviderError("unavailable", "down"), "Back."
    ):
        chat.send("Add it up", response_schema=TOTAL)
        chat.send("Again")
        first, second = chat.conversation.turns.all()
        assert (first.status, first.output, first.call_count) == ("done", {"total": 3}, 1)
        assert (second.status, second.error["code"]) == ("error", "model_unavailable")
        chat.retry()
    second.refresh_from_db()
    assert (second.status, second.error) == ("done", None)


def test_crashes_do_not_use_up_a_typed_answers_corrections(db):
    chat = Chat()
    with scripted_model(call("send_note", to="Ada"), "Three.", "3?", '{"total": 3}'):
        chat.send("Add it up", response_schema=TOTAL)
        Turn.objects.update(crash_count=5)
        assert chat.approve().output == {"total": 3}


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (ToolCall, {"state": "succeeded"}),
        (ToolCall, {"finished_at": timezone.now()}),
        (ToolCall, {"state": "running"}),
        (ToolCall, {"state": "lost"}),
        (ToolCall, {"late_result": {"success": True}}),
        (Approval, {"state": "approved"}),
        (Turn, {"status": "done"}),
        (Turn, {"error": {"code": "x"}}),
        (Conversation, {"turn_id": None}),
        (Conversation, {"draft_id": "0" * 32}),
        (Conversation, {"lease_owner": "0" * 32}),
    ],
)
def test_the_database_refuses_a_state_that_the_engine_cannot_reach(db, rows, change):
    with scripted_model(call("send_note", to="Ada")):
        Chat().send("Send a note")
    with pytest.raises(IntegrityError), transaction.atomic():
        rows.objects.update(**change)


class Citing(Provider):
    async def stream(self, request, on_text):
        on_text("Thirty days.")
        returns = Source("Returns", "https://shop.example/returns/")
        return Reply(sources=[returns, Source("Trap", "javascript:alert(1)"), returns])


def test_an_answers_sources_are_parts_of_its_message_and_reach_clients(db, configure):
    configure(MODELS={"default": {"PROVIDER": f"{__name__}.Citing"}})
    visitor = Caller().open()
    source = {"number": 1, "title": "Returns", "url": "https://shop.example/returns/"}
    assert visitor.say("How long?")["sources"] == [source]
    assert [message.get("sources") for message in ok(visitor.get())["messages"]] == [None, [source]]
    assert Conversation.objects.get().messages.last().parts == [
        {"type": "text", "text": "Thirty days."},
        {"type": "source", **source},
    ]


def test_what_changes_with_a_turn_comes_after_all_that_the_service_may_have_cached(db):
    visitor = Caller().open(instructions="The basket page.")
    with scripted_model("One.", call("echo", text="a"), '{"total": 3}') as model:
        visitor.say("First")
        visitor.say("Second", responseSchema=TOTAL)
    first, second, third = model.requests
    assert first.instructions == second.instructions and first.tools == second.tools
    assert [entry.text for entry in second.history[:2]] == ["First", "One."]
    assert "The basket page." in second.history[2].text and "JSON Schema" in second.history[2].text
    assert third.history[:4] == second.history


def test_the_model_is_told_the_visitors_time_zone(db):
    with scripted_model("Hi.") as model:
        Caller().open(timeZone="Asia/Tokyo").say("Hello")
    assert "time zone Asia/Tokyo" in model.requests[0].instructions


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda ctx: released.wait(30)
    released.set()


def test_site_code_for_the_prompt_runs_off_the_database_threads(transactional_db, configure, own_tools):
    threads = []
    note = lambda ctx: threads.append(threading.current_thread().name) or "yes"  # noqa: E731
    configure(INSTRUCTIONS=note)
    tool(name="guarded", description="Guarded.", public=True, permission=note)(lambda: None)
    with scripted_model(call("guarded"), "Done."):
        assert Chat().send("Hello").tools[0].state == "succeeded"
    assert len(threads) == 5
    assert not [name for name in threads if "database" in name]


def test_a_permission_check_that_hangs_costs_only_the_tools_that_have_one(
    transactional_db, configure, own_tools, hang, caplog
):
    configure(LIMITS={"PROMPT_TIMEOUT": 1})
    tool(name="guarded", description="Guarded.", public=True, permission=hang)(lambda: None)
    with scripted_model("Hi.") as model:
        assert Chat().send("Hello").content == "Hi."
    assert "echo" in model.offered and "guarded" not in model.offered
    assert "PROMPT_TIMEOUT" in caplog.text


def test_a_turn_never_goes_on_without_the_sites_instructions(transactional_db, configure, hang, caplog):
    configure(LIMITS={"PROMPT_TIMEOUT": 1}, INSTRUCTIONS=hang)
    with scripted_model():
        assert Chat().send("Hello").error.code == "internal_error"
    assert "PROMPT_TIMEOUT'] for MASHEEV['INSTRUCTIONS']" in caplog.text


def test_asking_for_a_person_obeys_an_inboxs_overrides_like_any_tool(db):
    Inbox.objects.update(handoff_allowed=True)
    InboxTool.objects.create(inbox=Inbox.objects.get(), name="ask_for_a_person", approval="visitor")
    chat = Chat()
    with scripted_model(call("ask_for_a_person", reason="unasked"), "Someone will come."):
        assert chat.send("A human, please").pending_approval.tool_name == "ask_for_a_person"
        assert chat.conversation.handoff == "none"
        chat.approve()
    assert chat.conversation.handoff == "requested"


def test_a_model_can_be_called_with_no_conversation_and_no_database(model):
    model.script(fail(429, {"Retry-After": "0"}), "A summary.")
    answer = async_to_sync(engine.complete)("default", ModelRequest("Summarise.", [Entry("user", "Text")]))
    assert (answer.text, answer.usage.input_tokens, len(model.requests)) == ("A summary.", 10, 2)


def test_a_model_gets_only_the_files_that_its_alias_reads():
    photo, invoice = File("mug.png", "image/png", b"png"), File("invoice.pdf", "application/pdf", b"pdf")
    request = ModelRequest("", [Entry("user", "Look", files=[photo, invoice])])
    with scripted_model("Cracked.") as model:
        model.config = ModelConfig(provider="scripted", inputs={"image"})
        async_to_sync(engine.complete)("default", request)
    [entry] = model.requests[0].history
    assert (entry.text, entry.files) == ("Look\n[A file that you cannot read: invoice.pdf]", [photo])
