"""The `openai` provider, through the engine, against each service's rules."""

import asyncio
from types import SimpleNamespace

import pytest

from masheev_django import Chat
from masheev_django.tools import registry
from tests.providers.asking import SEARCH, ask
from tests.support.model_server import call, fail, say

from . import scenarios
from .compatible import VLLM, DeepSeek, GeminiCompatible, Groq, LlamaCpp, Mistral, Ollama, OpenRouter
from .openai import Azure, OpenAI, OpenAIWithoutReasoning
from .test_beside_an_agent import converse_as_an_agent

# The refusals from which the provider learns how a service differs.
LEARNT = {
    OpenAI: set(),
    OpenAIWithoutReasoning: {"no_encrypted_content", "no_cache_breakpoints"},
    Azure: set(),
    GeminiCompatible: set(),
    Mistral: {"sdk_types", "no_user_after_tool"},
    DeepSeek: {"reasoning_comes_back"},
    Groq: set(),
    OpenRouter: set(),
    Ollama: set(),
    VLLM: {"no_user_after_tool"},
    LlamaCpp: {"roles_alternate"},
}


def refused(server):
    return {refusal.rule for refusal in server.refusals}


@pytest.mark.parametrize("vendor", LEARNT)
def test_a_service_carries_the_conversation(stand_in, monkeypatch, vendor, scenario):
    if issubclass(vendor, OpenAI):  # as at the vendor's own address
        monkeypatch.setattr("masheev_django.providers.openai.dialect._OPENAI_HOSTS", ("127.0.0.1",))
    server = stand_in(vendor, OPTIONS={})
    scenario(server)
    assert refused(server) <= LEARNT[vendor]


def test_encrypted_reasoning_crosses_a_pause_and_nothing_is_stored(stand_in):
    server = stand_in(OpenAI)
    scenarios.approval(server)
    resumed = [item.get("type") or item["role"] for item in server.requests[1]["input"]]
    assert resumed[:6] == ["system", "user", "reasoning", "message", "function_call", "function_call_output"]
    assert {each["store"] for each in server.requests} == {False}


def test_a_gateway_in_front_of_openai_is_asked_through_responses(stand_in):
    server = stand_in(OpenAI, OPTIONS={})
    scenarios.approval(server)
    assert refused(server) == {"newer_token_field", "tools_need_responses"}
    assert all("input" in each for each in server.requests)


async def test_what_a_server_asked_for_is_remembered_and_logged_once(connect, caplog):
    class Gateway(OpenAI):
        settings = property(lambda self: OpenAI.settings.fget(self) | {"OPTIONS": {}})

    server, provider = connect(Gateway)
    for _ in range(3):
        await ask(provider, tools=[SEARCH], max_output_tokens=100)
    assert (len(server.refusals), len(server.requests)) == (2, 3)
    assert caplog.text.count("the Responses API") == 1


def test_a_pause_on_chat_completions_resumes_on_responses(stand_in):
    chat = scenarios.paused(stand_in(DeepSeek, MODEL=OpenAI.model))
    server = stand_in(OpenAI)
    server.script("Sent.")
    assert chat.approve().content.endswith("Sent.")
    assert not server.refusals


def test_openai_still_speaks_chat_completions_with_reasoning_off(stand_in):
    options = {
        "api": "chat",
        "max_tokens_field": "max_completion_tokens",
        "body": {"reasoning_effort": "none"},
    }
    server = stand_in(OpenAI, OPTIONS=options)
    scenarios.approval(server)
    assert not server.refusals


@pytest.mark.parametrize("vendor", [GeminiCompatible, DeepSeek, OpenAI, Mistral])
def test_a_fallback_takes_over_in_mid_turn(stand_in, vendor):
    second = stand_in(vendor, "second")
    first = stand_in(Groq, FALLBACK="second", RETRIES=0)
    first.script(call("echo", text="hi"), fail(503))
    second.script("It said hi.")
    assert Chat().send("Echo hi").content == "It said hi."


def test_reasoning_from_the_same_model_elsewhere_is_dropped_where_it_is_refused(stand_in):
    chat = scenarios.after_a_call(stand_in(LlamaCpp, MODEL=Groq.model))
    scenarios.answers(stand_in(Groq), chat)


@pytest.mark.parametrize("vendor", [DeepSeek, Groq, Mistral, OpenRouter, VLLM])
def test_a_typed_answer_comes_where_there_are_no_tools(stand_in, vendor):
    server = stand_in(vendor)
    server.script('{"total": 3}')
    with registry.isolated(empty=True):
        assert Chat().send("Add it up", response_schema=scenarios.TOTAL).output == {"total": 3}
    assert ("response_format" in server.requests[-1]) == (vendor is not DeepSeek)


def test_a_call_that_groq_could_not_parse_is_asked_for_again(stand_in):
    server = stand_in(Groq)
    server.script(fail(400, {"retry-after-ms": "1"}, {"error": {"code": "tool_use_failed"}}))
    scenarios.tool_call(server)


# pydantic-ai's name for each service, and the argument and path of its address.
IN_PYDANTIC_AI = {
    OpenAI: ("openai-responses", "base_url", "/v1"),
    Azure: ("azure-responses", "azure_endpoint", "/openai/v1"),
    GeminiCompatible: ("openai-chat", "base_url", "/v1beta/openai"),
    Mistral: ("mistral", "base_url", ""),
    DeepSeek: ("deepseek", "base_url", ""),
    Groq: ("groq", "base_url", ""),
    OpenRouter: ("openrouter", "base_url", "/api/v1"),
    Ollama: ("ollama", "base_url", "/v1"),
    VLLM: ("vllm", "base_url", "/v1"),
}
RESPONSES_ONLY_OURS = ("max_output_tokens", "store", "prompt_cache_key", "text.format")
ONLY_OURS = {
    OpenAI: RESPONSES_ONLY_OURS,
    Azure: RESPONSES_ONLY_OURS,
    Groq: ("max_tokens", "stream_options", "messages.reasoning"),
}


def shapes(value, path=""):
    """The path of every field, less the insides of schemas."""
    if isinstance(value, list):
        return {shape for each in value for shape in shapes(each, path)}
    if not isinstance(value, dict) or path.endswith(("parameters", "schema")):
        return {path}
    return {shape for name, each in value.items() for shape in shapes(each, f"{path}.{name}".lstrip("."))}


@pytest.mark.parametrize("vendor", IN_PYDANTIC_AI)
def test_we_send_few_fields_that_pydantic_ais_agent_does_not(stand_in, vendor):
    name, argument, path = IN_PYDANTIC_AI[vendor]
    server = stand_in(vendor)
    for scenario in (scenarios.approval, scenarios.changed_instructions, scenarios.typed_answer):
        scenario(server)
    with vendor() as other:
        arguments = {argument: other.origin + path, "api_key": other.key}
        settings = {"MODEL": f"{name}:{other.model}", "OPTIONS": {"provider": arguments}}
        as_seen = SimpleNamespace(origin=other.origin, key=other.key, script=other.script, settings=settings)
        asyncio.run(converse_as_an_agent(as_seen))
    assert not other.refusals  # or a rule is stricter than the service
    only_ours = shapes(server.requests) - shapes(other.requests)
    assert [each for each in only_ours if not each.startswith(ONLY_OURS.get(vendor, "max_tokens"))] == []


@pytest.mark.parametrize("vendor", [Azure, OpenRouter])
def test_a_filtered_message_does_not_block_the_next(stand_in, vendor):
    server, chat = stand_in(vendor), Chat()
    assert chat.send(f"Say {server.offensive}").error.code == "filtered"
    scenarios.answers(server, chat)


def test_a_small_window_still_answers(stand_in):
    server = stand_in(VLLM)
    server.window = 4096
    scenarios.plain_turn(server)


def test_a_thought_that_the_template_opened_is_not_in_the_answer(stand_in):
    server, chat = stand_in(VLLM), Chat()
    server.script(say(["They ask", " when.\n</think>\n\n", "At nine."], delay=0.02))
    assert chat.send("When do you open?").content == "At nine."


def test_a_model_that_writes_less_than_the_limit_still_answers(stand_in):
    server = stand_in(Groq, OUTPUT_TOKENS=32_000)
    scenarios.tool_call(server)
    assert server.requests[-1]["max_tokens"] == 16_384
