"""Our requests to Anthropic, Gemini and Bedrock, beside those of pydantic-ai's own agent."""

import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.models import infer_model
from pydantic_ai.providers import infer_provider_class

from tests.support.model_server import call, say

from . import scenarios
from .anthropic import Anthropic
from .bedrock import Bedrock
from .gemini import Gemini

FREE_FORM = {"input_schema", "parameters_json_schema", "inputSchema", "schema", "input", "args", "response"}

ONLY_OURS = {
    Anthropic: {"cache_control"},
    Gemini: {"maxOutputTokens"},
    Bedrock: {"cachePoint", "type", "maxTokens"},
}


class Total(BaseModel):
    total: float


def echo(text: str) -> dict:
    """Repeat the text."""
    return {"echo": text}


def field_names(value):
    if isinstance(value, list):
        return {name for each in value for name in field_names(each)}
    if isinstance(value, dict):
        return set(value) | field_names([each for name, each in value.items() if name not in FREE_FORM])
    return set()


async def converse_as_an_agent(server):
    settings = server.settings
    name = settings["MODEL"] if ":" in settings["MODEL"] else f"anthropic:{settings['MODEL']}"
    arguments = settings.get("OPTIONS", {}).get(
        "provider", {"base_url": server.origin, "api_key": server.key}
    )
    model = infer_model(name, lambda vendor: infer_provider_class(vendor)(**arguments))
    agent = Agent(model, output_type=[str, DeferredToolRequests], tools=[echo])
    agent.tool_plain(name="send_note", requires_approval=True)(echo)

    async def streamed(context, events):
        async for _ in events:
            pass

    def run(text, instructions="Be brief.", **options):
        return agent.run(text, instructions=instructions, event_stream_handler=streamed, **options)

    async with agent:
        await run("Hello")
        server.script(call("echo", text="hi"), "It said hi.", say("I will.", [("send_note", {"text": "Hi"})]))
        called, paused = await run("Echo hi"), await run("Send a note")
        approved = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
        await run(None, message_history=paused.all_messages(), deferred_tool_results=approved)
        await run("More", "Answer in French.", message_history=called.all_messages())
        server.script(
            lambda body: call("final_result", total=3) if "final_result" in str(body) else '{"total": 3}'
        )
        assert (await run("Add it up", output_type=Total)).output.total == 3


@pytest.mark.filterwarnings("ignore:.*rejected a replayed thinking block")
@pytest.mark.parametrize("vendor", [Anthropic, Gemini, Bedrock])
def test_both_are_accepted_and_we_add_only_cache_marks_and_a_limit(stand_in, vendor):
    server = stand_in(vendor)
    for scenario in (scenarios.approval, scenarios.changed_instructions, scenarios.typed_answer):
        scenario(server)
    ours = field_names(server.requests)
    with vendor() as other:
        asyncio.run(converse_as_an_agent(other))
    theirs = field_names(other.requests)
    assert {refusal.rule for refusal in server.refusals + other.refusals} <= {"thinking_matches_its_prefix"}
    assert ours - theirs <= ONLY_OURS[vendor]
