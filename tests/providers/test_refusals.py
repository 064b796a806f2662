"""Refusals, in the services' own wording, and what the engine is told about each."""

import json

import pytest

from masheev_django.providers import ProviderError, ToolSpec

from .asking import ask
from .wire import data

TOOLS = [ToolSpec(name, "", {"type": "object"}) for name in ("first", "second", "third")]


@pytest.fixture
def refusal(server, connect):
    provider = connect("openai")

    async def refusal(status, error):
        error = {"message": error} if isinstance(error, str) else error
        if status == 200:
            server.stream(data({"error": error}))
        else:
            server.refuse(status, {"error": error})
        with pytest.raises(ProviderError) as caught:
            await ask(provider, tools=TOOLS)
        return caught.value

    return refusal


def passed_on(**error):
    return {"message": "Provider returned error", "metadata": {"raw": json.dumps({"error": error})}}


KINDS = [
    (400, {"code": "content_filter", "param": "prompt"}, "filtered"),
    (400, {"code": "content_policy_violation"}, "filtered"),
    (400, "Invalid prompt: your prompt was flagged as potentially violating our usage policy.", "filtered"),
    (400, "Content Exists Risk", "filtered"),
    (400, "Output blocked by content filtering policy", "filtered"),
    (400, passed_on(code="content_filter"), "filtered"),
    (200, {"code": "bio_policy"}, "filtered"),
    (403, {"metadata": {"reasons": ["violence"], "flagged_input": "insufficient quota"}}, "filtered"),
    (429, {"code": "project_spend_limit_exceeded"}, "credentials"),
    (429, {"code": "organization_usage_limit_exceeded"}, "credentials"),
    (
        429,
        {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
        "credentials",
    ),
    (429, "Your project has exceeded its monthly spending cap.", "credentials"),
    (400, "You have reached your specified API usage limits.", "credentials"),
    (429, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5000", "rate_limited"),
    (200, {"type": "too_many_requests"}, "rate_limited"),
    (400, {"code": "tool_use_failed", "failed_generation": "my context length"}, "unavailable"),
    (200, {"code": "tool_use_failed", "type": "invalid_request_error"}, "unavailable"),
    (200, {"code": "invalid_image"}, "rejected"),
    (500, "Conversation roles must alternate user/assistant/user/assistant/...", "rejected"),
    (422, {"detail": [{"type": "string_type", "input": "content_filter spend limit"}]}, "rejected"),
]


@pytest.mark.parametrize(("status", "error", "kind"), KINDS)
async def test_a_refusal_has_its_kind_whatever_text_it_quotes(refusal, status, error, kind):
    assert (await refusal(status, error)).kind == kind


ROOM = [
    ("This model's maximum context length is 4096 tokens. However, you requested 4300 tokens", 4096, None),
    ("input length and `max_tokens` exceed context limit: 198000 + 4096 > 200000, decrease it", 200000, None),
    ("You have exceeded the context limit", None, None),
    ("prompt is too long: 213462 tokens > 200000 maximum", 200000, None),
    ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768, None),
    ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1048575, None),
    ("Input length (265330) exceeds model's maximum context length (262144).", 262144, None),
    ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192, None),
    ("Input length 9000 exceeds the maximum allowed input length of 8,192 tokens.", 8192, None),
    ("max_tokens=8192 cannot be greater than max_model_len=max_total_tokens=4096.", 4096, None),
    ("Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000", 6000, None),
    ("Please reduce the length of the messages or completion.", None, None),
    ({"type": "exceed_context_size_error", "n_prompt_tokens": 14429, "n_ctx": 8192}, 8192, None),
    (passed_on(message="This model's maximum prompt length is 131072 but it has 537812"), 131072, None),
    ("max_tokens is too large: 32768. This model supports at most 16384 completion tokens", None, 16384),
    ("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens", None, 8192),
    ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", None, 8192),
    ("`max_tokens` must be less than or equal to `8192`, and less than the `context_window`", None, 8192),
    (
        "it has a maxOutputTokens value of 9000 but the range is from 1 (inclusive) to 8193 (exclusive)",
        None,
        8192,
    ),
]


@pytest.mark.parametrize(("error", "window", "output"), ROOM)
async def test_a_refusal_for_length_gives_the_room_that_it_states(refusal, error, window, output):
    found = await refusal(400, error)
    assert (found.kind, found.context_tokens, found.output_tokens) == ("too_long", window, output)


BLAME = [
    ("Invalid schema for function 'second': array schema missing items.", "second"),
    ({"message": "String too long.", "param": "tools[2].function.description"}, "third"),
    ("tools.1.custom.input_schema: JSON schema is invalid.", "second"),
    ("* GenerateContentRequest.tools[0].function_declarations[2].parameters.items: missing field.", "third"),
    ("Value at 'toolConfig.tools.1.member.toolSpec.name' failed to satisfy constraint", "first"),
    ({"detail": [{"loc": ["body", "tools", 1, "function"]}]}, "second"),
    (passed_on(message="tools.2.input_schema: invalid"), "third"),
    ("tools.0.input_schema.properties.content_filter: context_length is not a type", "first"),
    ("tools.2.cache_control: Extra inputs are not permitted", None),
    ("tools[7].function.name is wrong", None),
    ("Invalid 'tools': array too long.", None),
    ("messages[1].tool_calls[0].function.name: no result for function 'first'", None),
]


@pytest.mark.parametrize(("error", "tool"), BLAME)
async def test_a_rejection_names_the_tool_whose_definition_it_blames(refusal, error, tool):
    found = await refusal(400, error)
    assert (found.kind, found.tool) == ("rejected", tool)


async def test_geminis_wait_is_read_from_the_body(refusal):
    assert (await refusal(429, {"details": [{"retryDelay": "14s"}]})).retry_after == 14
