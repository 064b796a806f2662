import pytest

from masheev_django import Chat, MasheevError, ToolResult, tool
from masheev_django.models import Inbox, InboxTool, ToolCall
from masheev_django.providers import RequestedCall
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, runs

pytestmark = pytest.mark.django_db


def test_chained_and_parallel_calls_reach_the_model_in_call_order():
    with scripted_model(
        ["Looking.", call("echo", text="a"), call("echo", text="b")], call("echo", text="c"), "All done."
    ) as model:
        turn = Chat().send("go")
    assert (turn.status, turn.content) == ("done", "All done.")
    assert model.results == ['{"echo":"a"}', '{"echo":"b"}', '{"echo":"c"}']
    assert [(each.name, each.state) for each in turn.tools] == [("echo", "succeeded")] * 3


def test_call_ids_are_distinct_and_the_same_in_every_request():
    with scripted_model([call("echo", text="a"), call("echo", text="a")], "One.", "Two.") as model:
        chat = Chat()
        chat.send("go")
        chat.send("again")
    first, second = ([past.id for past in request.history[1].calls] for request in model.requests[1:])
    assert first == second
    assert len(set(first)) == 2


@pytest.mark.parametrize(
    "arguments", ['{"text": "a",,}', "[1]", "null", '{"text": NaN}', "[" * 5000, '{"text": 1e999}']
)
def test_unreadable_arguments_go_back_to_the_model(arguments):
    with scripted_model(RequestedCall("echo", arguments), "Sorry.") as model:
        Chat().send("go")
    assert runs() == []
    assert "was not run" in model.results[0]
    assert model.requests[-1].history[-1].calls[0].arguments == {}


def test_invalid_arguments_can_be_corrected():
    with scripted_model(call("echo", words="a"), call("echo", text="a"), "Done.") as model:
        Chat().send("go")
    assert "text" in model.results[0]
    assert runs("echo") == [{"text": "a"}]


def test_empty_arguments_mean_none(user):
    with scripted_model(RequestedCall("whoami", ""), "Done.") as model:
        Chat(user=user).send("go")
    assert model.results == ['{"username":"customer"}']


def test_a_made_up_tool_leaves_a_history_that_providers_accept():
    with scripted_model(RequestedCall("multi.tool use\x00" * 20, "{}"), "Sorry.") as model:
        Chat().send("go")
    [past] = model.requests[-1].history[-1].calls
    assert past.failed
    assert past.name.replace("_", "").isalpha()
    assert len(past.name) == 64


def test_only_a_tool_errors_text_reaches_the_model():
    with scripted_model([call("broken", politely=True), call("broken")], "Sorry.") as model:
        turn = Chat().send("go")
    assert model.results == ["Error: That is out of stock.", "Error: The tool failed."]
    assert turn.status == "done"


def test_a_model_that_calls_for_ever_is_stopped_across_pauses(configure):
    configure(LIMITS={"TOOL_CALLS_PER_TURN": 3})
    with scripted_model(*[call("pick")] * 4, "Fine."):
        chat = Chat(tools=[PICK])
        turn = chat.send("go")
        for _ in range(3):
            turn = chat.resume("today")
        assert (turn.status, turn.error.code) == ("error", "tool_limit")
        assert not ToolCall.objects.filter(result__isnull=True).exists()
        assert chat.send("hello").content == "Fine."


def test_invalid_calls_count_towards_the_inboxs_own_limit():
    Inbox.objects.update(tool_calls_per_turn=2)
    with scripted_model([call("nothing"), call("echo", text="a"), call("echo", text="b")], "Done.") as model:
        Chat().send("go")
    assert runs("echo") == [{"text": "a"}]
    assert "limit" in model.results[2]


def test_a_blank_answer_is_an_error_that_leaves_no_empty_message():
    with scripted_model(" \n", "Hello.") as model:
        chat = Chat()
        assert chat.send("one").error.code == "empty_answer"
        assert chat.send("two").content == "Hello."
    assert [entry.text for entry in model.requests[-1].history] == ["one", "two"]


def test_tools_are_offered_by_sign_in_switch_and_inbox(user):
    Inbox.objects.create(slug="sales")
    InboxTool.objects.create(
        inbox=Inbox.objects.get(slug="sales"), name="echo", enabled=True, description="New."
    )
    InboxTool.objects.create(inbox=Inbox.objects.get(slug="default"), name="slow", enabled=False)
    with scripted_model("a", "b", "c") as model:
        Chat().send("hi")
        assert {"echo", "whoami", "slow"} & model.offered == {"echo"}
        Chat(user=user).send("hi")
        assert {"echo", "whoami", "slow"} & model.offered == {"echo", "whoami"}
        Chat("sales", user).send("hi")
    assert [(spec.name, spec.description) for spec in model.requests[-1].tools] == [("echo", "New.")]


def test_a_tool_that_was_not_offered_does_not_run():
    with scripted_model(call("whoami"), "Sorry.") as model:
        Chat().send("go")
    assert runs() == []
    assert "not available" in model.results[0]


def test_a_switched_off_inbox_refuses_messages():
    Inbox.objects.update(enabled=False)
    with pytest.raises(MasheevError, match="switched off"):
        Chat().send("hi")


def test_nul_is_replaced_everywhere_but_its_spelling_is_not(own_tools):
    @tool(public=True)
    def nested(text: str) -> dict:
        """Return awkward data."""
        return {"a\x00": [{"b": text}], None: 1, 7: 2}

    with scripted_model(call("nested", text="c\x00"), "d\x00 \\u0000") as model:
        turn = Chat().send("e\x00 \ud800")
    assert turn.content == "d\ufffd \\u0000"
    assert model.requests[0].history[0].text == "e\ufffd \ufffd"
    assert ToolCall.objects.get().result["data"]["a\ufffd"] == [{"b": "c\ufffd"}]


def test_a_huge_result_is_shortened_and_later_turns_work(own_tools):
    @tool(public=True)
    def dump() -> str:
        """Return too much."""
        return "x" * 5_000_000

    with scripted_model(call("dump"), "One.", "Two.") as model:
        chat = Chat()
        chat.send("go")
        assert chat.send("more").content == "Two."
    assert "shortened" in model.results[0]
    assert len(model.results[0]) < 100_000


def test_the_visitor_gets_a_results_card_but_not_its_data(own_tools):
    @tool(public=True)
    def card() -> ToolResult:
        """Show a card."""
        return ToolResult(
            data={"margin": "secret"}, components={"card": {"title": "Mug"}}, events={"seen": 1}
        )

    with scripted_model(call("card"), "There."):
        turn = Chat().send("go")
    assert turn.tools[0].components == {"card": {"title": "Mug"}}
    assert turn.tools[0].events == {"seen": 1}
    assert "secret" not in str(turn.wire())


def test_a_tool_that_overruns_has_an_unknown_outcome_and_a_late_result(own_tools, pass_time):
    @tool(public=True, timeout=5)
    def overrun() -> str:
        """Take too long."""
        pass_time(seconds=6)
        return "charged"

    with scripted_model(call("overrun"), "Unsure.") as model:
        chat = Chat()
        assert chat.send("go").tools[0].state == "succeeded"
    assert "unknown" in model.results[0] and "charged" in model.results[0]
    assert ToolCall.objects.get().late_result["data"] == "charged"
    assert not chat.conversation.has_unknown


def test_instructions_are_the_inboxs_and_the_hooks(configure, user):
    Inbox.objects.update(instructions="Sell mugs.")
    configure(INSTRUCTIONS=lambda ctx: f"Serving {ctx.user.username} of {ctx.context['tenant']}.")
    with scripted_model("Hi.") as model:
        Chat(user=user, context={"tenant": "north"}).send("hi")
    assert "Sell mugs.\n\nServing customer of north." in model.requests[0].instructions


def test_a_hook_that_raises_fails_the_turn_without_its_text(configure):
    configure(INSTRUCTIONS=lambda ctx: {}["secret"])
    with scripted_model():
        turn = Chat().send("hi")
    assert (turn.status, turn.error.code) == ("error", "internal_error")
    assert "secret" not in turn.error.message


SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}


def test_an_answer_that_misses_its_schema_is_corrected():
    with scripted_model("Five.", '{"total": "5"}', '```json\n{"total": 5}\n```') as model:
        chat = Chat()
        turn = chat.send("sum", response_schema=SCHEMA)
    assert turn.output == {"total": 5}
    assert "integer" in model.requests[-1].history[-1].text
    assert chat.conversation.messages.filter(role="assistant").count() == 1


def test_an_answer_that_keeps_missing_its_schema_is_an_error():
    with scripted_model("a", "b", "c"):
        turn = Chat().send("sum", response_schema=SCHEMA)
    assert (turn.status, turn.error.code, turn.output) == ("error", "invalid_output", None)
