"""Gemini and Bedrock, which are reached through pydantic-ai."""

import re

import pytest

from masheev_django.models import Inbox
from masheev_django.providers import Entry, File, PastCall, ProviderError, ToolSpec, Usage
from tests.providers.asking import HELLO, SEARCH, ask, stored
from tests.support.model_server import call, fail, say

from .anthropic import Anthropic
from .bedrock import Bedrock, ClaudeOnBedrock
from .gemini import Gemini
from .scenarios import answers, paused

pytestmark = pytest.mark.filterwarnings("error::pydantic_ai.exceptions.UnsupportedSettingWarning")

SEARCHED = Entry("assistant", " \n", [PastCall("id1", "search", {"q": "tea"}, "No tea.", failed=True)])
AWKWARD = ToolSpec(
    "awkward",
    "",
    {
        "anyOf": [
            {
                "properties": {"filter[id]": {"type": ["integer", "null"]}},
                "required": ["filter[id]", "other"],
            },
            {"properties": {"at": {"type": "array", "prefixItems": [{"type": "number"}]}, "any": True}},
        ],
        "required": ["undefined"],
    },
)
every_vendor = pytest.mark.parametrize("vendor", [Anthropic, Gemini, Bedrock, ClaudeOnBedrock])


@pytest.mark.parametrize("vendor", [Gemini, ClaudeOnBedrock])
def test_each_conversation_is_carried(stand_in, scenario, vendor):
    server = stand_in(vendor)
    scenario(server)
    assert [refusal.rule for refusal in server.refusals] in ([], ["thinking_matches_its_prefix"])


@pytest.mark.filterwarnings("ignore:.*rejected a replayed thinking block")
def test_claude_through_pydantic_ai_complains_of_stale_thinking_once(stand_in):
    server = stand_in(Anthropic, PROVIDER="pydantic-ai", MODEL=f"anthropic:{Anthropic.model}")
    chat = paused(server)
    for language in ("French", "German"):
        Inbox.objects.update(instructions=f"Answer in {language}.")
        answers(server, chat)
    assert [refusal.rule for refusal in server.refusals] == ["thinking_matches_its_prefix"]


@pytest.mark.parametrize("vendor", [Gemini, ClaudeOnBedrock])
def test_a_fallback_in_mid_turn_takes_calls_that_it_did_not_sign(stand_in, vendor):
    server = stand_in(vendor, "spare")
    first = stand_in(Anthropic, RETRIES=0, FALLBACK="spare")
    chat = paused(first)
    first.default = fail(529)
    server.script(call("echo", text="hi"), "Sent.")
    assert chat.approve().content.endswith("Sent.")
    assert not server.refusals


@every_vendor
@pytest.mark.parametrize("plain", [False, True])
async def test_awkward_histories_tools_and_files_are_accepted(connect, vendor, plain):
    server, provider = connect(vendor)
    files = [File("a.png", "image/png", b"png!"), File("b.pdf", "application/pdf", b"pdf!")]
    staff = Entry("assistant", "[A member of staff wrote] Hi.")
    history = [
        HELLO,
        HELLO,
        staff,
        SEARCHED,
        Entry("user", "", files=files),
        Entry("user", "See?", files=files),
    ]
    for tools in ([], [SEARCH, AWKWARD]):
        assert (await ask(provider, *history, tools=tools, plain=plain))[0] == "OK."
        assert [str(server.requests[-1]).count(data) for data in ("cG5nIQ==", "cGRmIQ==")] == [2, 2]
    assert ("anyOf" in str(server.requests[-1])) != plain


@every_vendor
async def test_the_plain_form_has_no_thinking_cache_mark_or_enforced_schema(connect, vendor):
    server, provider = connect(vendor)
    history = [HELLO, stored(*await ask(provider)), HELLO]
    await ask(provider, *history, plain=True, response_schema=SEARCH.parameters)
    assert not re.search("signature|cache|json_?schema", str(server.requests[-1]), re.IGNORECASE)


@pytest.mark.parametrize(
    ("vendor", "reason"),
    [
        (Anthropic, "refusal"),
        (Gemini, "PROHIBITED_CONTENT"),
        (Gemini, "SAFETY"),
        (Bedrock, "guardrail_intervened"),
    ],
)
async def test_a_refusal_is_a_filtered_reply(connect, vendor, reason):
    server, provider = connect(vendor)
    server.script(say(finish=reason))
    _, reply = await ask(provider)
    assert (reply.finish, reply.provider_data) == ("filtered", None)


@every_vendor
async def test_a_failure_is_one_attempt_and_a_cut_stream_is_no_answer(connect, vendor):
    server, provider = connect(vendor)
    server.script(fail(503), fail(429), say("Half of", cut=True))
    for kind in ("unavailable", "rate_limited", "unavailable"):
        with pytest.raises(ProviderError) as caught:
            await ask(provider)
        assert caught.value.kind == kind
    assert len(server.requests) == 3


async def test_bedrocks_cache_reads_and_writes_are_counted(connect):
    _, provider = connect(ClaudeOnBedrock)
    assert (await ask(provider))[1].usage == Usage(15, 5, 3, 2)


async def test_claude_on_bedrock_caches_the_history_before_a_turns_notes(connect):
    server, provider = connect(ClaudeOnBedrock)
    await ask(provider, HELLO, Entry("assistant", "Hi."), Entry("user", "[Notes]"), HELLO)
    marked = ["cachePoint" in message["content"][-1] for message in server.requests[-1]["messages"]]
    assert marked == [True, False, True]
