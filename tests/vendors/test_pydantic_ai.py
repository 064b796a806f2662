"""Gemini and Bedrock, which are reached through pydantic-ai."""

import re
from unittest.mock import Mock

import pytest
from botocore.exceptions import NoCredentialsError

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
    staff = Entry("assistant", "⟦A member of staff wrote: Hi.⟧")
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


@pytest.mark.parametrize(
    ("vendor", "message", "expected"),
    [
        (Gemini, "* GenerateContentRequest.tools[0].function_declarations[1].name: bad", {"tool": "awkward"}),
        (Bedrock, "Value at 'toolConfig.tools.1.member.toolSpec.name' failed", {"tool": "search"}),
        (ClaudeOnBedrock, "The model returned: tools.1.custom.input_schema: bad", {"tool": "awkward"}),
        (
            Gemini,
            "The input token count (40000) exceeds the maximum number of tokens allowed (32768).",
            {"kind": "too_long", "context_tokens": 32768},
        ),
        (Bedrock, "Input is too long for requested model.", {"kind": "too_long"}),
        (
            Bedrock,
            "The maximum tokens you requested exceeds the model limit of 2048.",
            {"output_tokens": 2048},
        ),
        (ClaudeOnBedrock, "Output blocked by content filtering policy", {"kind": "filtered"}),
        (Anthropic, "tools.1.custom.input_schema: JSON schema is invalid.", {"tool": "awkward"}),
        (Anthropic, "prompt is too long: 210000 tokens > 200000 maximum", {"context_tokens": 200000}),
    ],
)
async def test_a_rejection_names_its_kind_the_tool_or_the_room(connect, vendor, message, expected):
    server, provider = connect(vendor)
    server.script(fail(400, error=server.error_body(message, 400)))
    with pytest.raises(ProviderError) as caught:
        await ask(provider, tools=[SEARCH, AWKWARD])
    assert {name: getattr(caught.value, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("reason", "kind"),
    [("MALFORMED_FUNCTION_CALL", "unavailable"), ("MISSING_THOUGHT_SIGNATURE", "rejected")],
)
async def test_gemini_stopping_on_an_error_is_a_failure_that_names_it(connect, reason, kind):
    server, provider = connect(Gemini)
    server.script(say(finish=reason))
    with pytest.raises(ProviderError, match=reason) as caught:
        await ask(provider)
    assert caught.value.kind == kind


async def test_markup_in_the_text_is_not_shown(connect):
    server, provider = connect(Bedrock)
    server.script(say(["<thin", "king>Mull.</thinking>", "We open at nine."]))
    assert (await ask(provider))[0] == "We open at nine."


async def test_missing_aws_credentials_are_not_taken_for_an_outage(connect, monkeypatch):
    _, provider = connect(Bedrock)
    monkeypatch.setattr("botocore.signers.RequestSigner.sign", Mock(side_effect=NoCredentialsError))
    with pytest.raises(ProviderError) as caught:
        await ask(provider)
    assert caught.value.kind == "credentials"
