import pytest

from masheev_django import Chat
from masheev_django.models import Inbox, Session
from masheev_django.providers import Entry
from tests.providers.asking import SEARCH, ask, stored
from tests.support.model_server import call, calls, fail

from .anthropic import Anthropic, OlderAnthropic
from .scenarios import after_a_call, answers, changed_instructions, paused


def broken_rules(server):
    return [refusal.rule for refusal in server.refusals]


def thinking_in(body):
    return [block for message in body["messages"] for block in message["content"] if "signature" in block]


def test_a_model_that_binds_its_thinking_complains_at_most_once(stand_in, scenario):
    server = stand_in(Anthropic)
    scenario(server)
    assert broken_rules(server) in ([], ["thinking_matches_its_prefix"])
    assert thinking_in(server.requests[-1])


def test_an_older_model_is_never_sent_the_beta(stand_in, scenario):
    server = stand_in(OlderAnthropic)
    scenario(server)
    assert not server.refusals


def test_a_trimmed_history_is_answered(stand_in, configure):
    server = stand_in(Anthropic)
    configure(LIMITS={"CONTEXT_TOKENS": 1500})
    chat = Chat()
    for number in range(6):
        answers(server, chat, f"Message {number}: " + "word " * 150 + "end")
    assert "Message 0" not in str(server.requests[-1])
    assert broken_rules(server) == ["thinking_matches_its_prefix"]


def test_the_sites_own_beta_thinking_tools_and_effort_stay(stand_in):
    body = {"thinking": {"type": "adaptive", "display": "omitted"}, "output_config": {"effort": "low"}}
    body["tools"] = [{"type": "web_search_20250305", "name": "web_search"}]
    server = stand_in(Anthropic, OPTIONS={"body": body, "headers": {"Anthropic-Beta": Anthropic.betas[1]}})
    changed_instructions(server)
    server.script("3")
    assert Chat().send("Add it up", response_schema={"type": "number", "minimum": 0}).output == 3
    assert set(server.requests[-1]["thinking"]) == {"type", "display", "block_binding"}
    assert set(server.requests[-1]["output_config"]) == {"effort", "format"}
    assert {"echo", "web_search"} <= {tool["name"] for tool in server.requests[-1]["tools"]}
    assert broken_rules(server) == ["thinking_matches_its_prefix"]


def test_where_the_beta_cannot_be_used_stale_thinking_is_left_out(stand_in):
    class AlwaysThinks(Anthropic):
        def thinks(self, body):
            return True

    server = stand_in(AlwaysThinks, OPTIONS={"body": {"thinking": {"type": "disabled"}}})
    changed_instructions(server)
    assert broken_rules(server) == ["thinking_matches_its_prefix"]
    assert not thinking_in(server.requests[-1])


def test_a_thinking_budget_waits_for_the_end_of_a_tool_loop_that_another_model_began(stand_in):
    server = stand_in(OlderAnthropic, "spare")
    first = stand_in(Anthropic, RETRIES=0, FALLBACK="spare")
    chat = paused(first)
    first.default = fail(529)
    server.script("Sent.")
    assert chat.approve().content.endswith("Sent.")
    answers(server, chat)
    assert ["thinking" in body for body in server.requests] == [False, True]
    assert not server.refusals


@pytest.mark.parametrize("width", [1, 12])
async def test_the_history_is_read_from_the_cache_although_each_turns_notes_pass(connect, width):
    server, provider = connect(Anthropic)
    history = []
    for turn in range(4):
        server.script(calls(*[call("search", q="tea")] * width), f"Answer {turn}")
        this_turn = [Entry("user", f"Notes {turn}"), Entry("user", f"Question {turn}")]
        # All but the previous turn, which was written together with its notes.
        earlier = f"Answer {turn - 2}" if turn > 1 else "Be brief." if turn else ""
        for expected in (earlier, f"Question {turn}"):
            this_turn.append(stored(*await ask(provider, *history, *this_turn, tools=[SEARCH])))
            assert expected in str(server.read_from_cache)
        history += this_turn[1:]


def test_the_tools_are_read_from_the_cache_under_other_instructions(stand_in):
    server = stand_in(Anthropic)
    chat = after_a_call(server)
    Inbox.objects.update(instructions="Answer in French.")
    answers(server, chat)
    assert len(server.read_from_cache) == len(server.requests[-1]["tools"])


def test_a_pages_notes_cost_only_the_previous_turn_of_the_cache(stand_in):
    server = stand_in(Anthropic)
    chat = after_a_call(server)
    for number in range(3):
        Session.objects.update(page_instructions=f"Page {number}")
        answers(server, chat, f"Question {number}")
    assert "Page 2" in str(server.requests[-1])
    assert server.read_from_cache[-1]["text"] == "You said: Question 0"
    assert broken_rules(server) == ["thinking_matches_its_prefix"]


def test_a_page_that_brings_a_new_tool_is_answered(stand_in, user):
    server = stand_in(Anthropic)
    parameters = {"type": "object", "properties": {"name": {"type": "string", "pattern": r"^\p{L}+$"}}}
    tool = {"name": "highlight", "description": "Highlight a name.", "parameters": parameters}
    earlier = after_a_call(server, user=user)
    answers(server, Chat(user=user, tools=[tool], conversation_id=earlier.conversation_id))
    assert "highlight" in str(server.requests[-1]["tools"])
    assert broken_rules(server) == ["thinking_matches_its_prefix"]
