import pytest

from masheev_django.providers import (
    Entry,
    File,
    ModelRequest,
    PastCall,
    ProviderError,
    Source,
    ToolSpec,
    Usage,
)

from .asking import HELLO, SEARCH, ask, calls_of, stored
from .wire import DONE, call, chunk, data

STOP = chunk("stop") + DONE
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}}


@pytest.fixture
def provider(connect):
    return connect("openai")


TWO_CALLS = {
    "no index": [call("a", id="1"), call(None, '{"x":1}'), call("b", id="2"), call(None, '{"y":2}')],
    "every index is 0": [call("a", '{"x":1}', id="1", index=0), call("b", '{"y":2}', id="2", index=0)],
    "empty and missing ids": [call("a", '{"x":1}', id="", index=0), call("b", '{"y":2}', index=1)],
    "no index and no ids": [call("a", '{"x":1}', id=""), call("b", '{"y":2}')],
    "one id for both": [call("a", '{"x":1}', id="1", index=0), call("b", '{"y":2}', id="1", index=1)],
    "interleaved": [
        call("a", '{"x"', id="1", index=0),
        call("b", '{"y"', id="2", index=1),
        call(None, ":1}", index=0),
        call(None, ":2}", index=1),
    ],
    "name and id repeated": [
        call("a", '{"x"', id="1"),
        call("a", ":1}", id="1"),
        call("b", '{"y":2}', id="2"),
    ],
    "a fresh id on each fragment": [
        call("a", '{"x"', id="1", index=0),
        call(None, ":1}", id="2", index=0),
        call("b", '{"y":2}', id="3", index=1),
    ],
}


@pytest.mark.parametrize("deltas", TWO_CALLS.values(), ids=TWO_CALLS)
async def test_fragments_become_the_calls_that_the_model_meant(server, provider, deltas):
    server.stream(*deltas, chunk("tool_calls"), DONE)
    _, reply = await ask(provider)
    assert calls_of(reply) == [("a", '{"x":1}'), ("b", '{"y":2}')]


@pytest.mark.parametrize(
    ("written", "returned"),
    [(None, ""), ("", ""), ('{"q": "a",,}',) * 2, ("[1]",) * 2, ("null",) * 2, ({"q": 1}, '{"q": 1}')],
)
async def test_arguments_come_back_as_written_whatever_the_finish_label(server, provider, written, returned):
    server.stream(call("a", written, id="1", index=0), STOP)
    _, reply = await ask(provider)
    assert (calls_of(reply), reply.finish) == ([("a", returned)], "stop")


async def test_a_call_cut_by_the_token_limit_is_not_repaired(server, provider):
    server.stream(call("send", '{"body": "Dear', id="1", index=0), chunk("length"), DONE)
    _, reply = await ask(provider)
    assert (calls_of(reply), reply.finish) == ([("send", '{"body": "Dear')], "length")


async def test_chunks_without_choices_are_harmless_and_may_carry_usage(server, provider):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    server.stream(
        data({"choices": []}), chunk(content="Hi"), chunk("stop"), data({"choices": [], "usage": usage}), DONE
    )
    text, reply = await ask(provider)
    assert (text, reply.usage) == ("Hi", Usage(9, 2, 4))


async def test_reasoning_that_only_the_total_counts_is_output(server, provider):
    server.stream(data({"usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 111}}), STOP)
    assert (await ask(provider))[1].usage == Usage(9, 102)


async def test_a_choice_without_a_delta_adds_no_text_and_its_finish_counts(server, provider):
    server.stream(
        chunk(role="assistant", content=None),
        chunk(content="a"),
        data({"choices": [{"content_filter_results": {}}]}),
        chunk(content="b"),
        data({"choices": [{"delta": None, "finish_reason": "content_filter"}]}),
    )
    text, reply = await ask(provider)
    assert (text, reply.finish) == ("ab", "filtered")


async def test_unicode_line_separators_survive_delivery_byte_by_byte(server, provider):
    text = "a\u2028b\u2029c\u0085d 日本 🎉"
    server.stream(*(bytes([byte]) for byte in chunk(content=text) + STOP))
    assert (await ask(provider))[0] == text


async def test_a_refusal_is_shown_and_marked(server, provider):
    server.stream(chunk(refusal="I can't"), chunk(refusal=" help."), STOP)
    text, reply = await ask(provider)
    assert (text, reply.finish) == ("I can't help.", "filtered")


async def test_of_content_in_parts_only_the_text_is_shown(server, provider):
    server.stream(chunk(content=[{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi"}]), STOP)
    assert (await ask(provider))[0] == "Hi"


async def test_a_thought_signature_returns_on_its_call_and_only_to_its_model(server, provider, connect):
    signature = {"google": {"thought_signature": "c2ln=="}}
    server.stream(call("a", "{}", id="1"), call("b", "{}", id="2", extra_content=signature), STOP)
    entry = stored(*await ask(provider))

    for model, expected in ((provider, signature), (connect("openai", model="other"), None)):
        server.stream(STOP)
        await ask(model, HELLO, entry)
        assert [sent.get("extra_content") for sent in server.sent["messages"][2]["tool_calls"]] == [
            None,
            expected,
        ]


async def test_reasoning_is_not_shown_and_returns_with_its_calls(server, provider):
    def detail(**fields):
        return {"type": "reasoning.text", "index": 0, **fields}

    server.stream(
        chunk(reasoning_content="Let me ", reasoning_details=[detail(text="Let me ")]),
        chunk(reasoning_content="look.", reasoning_details=[detail(text="look.")]),
        chunk(reasoning_details=[detail(signature="sig")]),
        call("a", "{}", id="1"),
        STOP,
    )
    text, reply = await ask(provider)
    server.stream(STOP)
    await ask(provider, HELLO, stored(text, reply))
    message = server.sent["messages"][2]
    assert (text, message["reasoning_content"]) == ("", "Let me look.")
    assert message["reasoning_details"] == [detail(text="Let me look.", signature="sig")]


async def test_roles_alternate_and_each_result_follows_its_call(server, provider):
    calls = [PastCall("id1", "cart", {}, "[]"), PastCall("id2", "search", {"q": "é"}, "No.", failed=True)]
    server.stream(STOP)
    await ask(
        provider, HELLO, Entry("user", "Anyone?"), Entry("assistant", "Yes."), Entry("assistant", "", calls)
    )
    assert server.requests[0].path == "/chat/completions"
    assert server.sent == {
        "model": "m",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hello\n\nAnyone?"},
            {
                "role": "assistant",
                "content": "Yes.",
                "tool_calls": [
                    {"id": "id1", "type": "function", "function": {"name": "cart", "arguments": "{}"}},
                    {
                        "id": "id2",
                        "type": "function",
                        "function": {"name": "search", "arguments": '{"q":"é"}'},
                    },
                ],
            },
            {"role": "tool", "tool_call_id": "id1", "content": "[]"},
            {"role": "tool", "tool_call_id": "id2", "content": "No."},
        ],
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, {"type": "object", "properties": {}}), ({"omit_empty_parameters": True}, None)],
)
async def test_empty_parameters_are_sent_or_left_out(server, connect, options, expected):
    server.stream(STOP)
    await ask(
        connect("openai", options=options), tools=[ToolSpec("cart", "Cart.", {"type": "object"}), SEARCH]
    )
    assert [tool["function"].get("parameters") for tool in server.sent["tools"]] == [
        expected,
        SEARCH.parameters,
    ]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({}, "max_tokens"),
        ({"options": {"max_tokens_field": "max_completion_tokens"}}, "max_completion_tokens"),
        ({"base_url": None, "api_key": "key", "options": {"api": "chat"}}, "max_completion_tokens"),
        ({"base_url": None, "api_key": "key"}, "max_output_tokens"),
        ({"base_url": "https://a.openai.azure.com/openai/v1"}, "max_output_tokens"),
        ({"base_url": "https://a.services.ai.azure.com/openai/v1/"}, "max_output_tokens"),
        ({"base_url": "https://a.services.ai.azure.com/models"}, "max_completion_tokens"),
        ({"base_url": "https://a.openai.azure.com/openai/deployments/d"}, "max_completion_tokens"),
        ({"base_url": "https://api.openai.com.example.com/v1"}, "max_tokens"),
    ],
)
async def test_the_output_limit_has_the_name_that_the_server_knows(connect, settings, field):
    body = connect("openai", **settings).body(ModelRequest("", [HELLO], max_output_tokens=50))
    assert {name: value for name, value in body.items() if name.startswith("max_")} == {field: 50}


async def test_a_response_schema_is_enforced_unless_it_would_shut_out_the_tools(server, provider):
    server.stream(STOP)
    await ask(provider, response_schema=SCHEMA)
    assert server.sent["response_format"]["json_schema"]["schema"] == SCHEMA | {"additionalProperties": False}
    server.stream(STOP)
    await ask(provider, response_schema=SCHEMA, tools=[SEARCH])
    assert "response_format" not in server.sent


async def test_reasoning_returns_from_a_turn_without_calls_and_is_empty_on_others_turns(server, provider):
    server.stream(chunk(reasoning_content="Easy."), chunk(content="Hi"), STOP)
    entry = stored(*await ask(provider))
    server.stream(STOP)
    await ask(provider, HELLO, entry, HELLO, Entry("assistant", "Staff here."), HELLO)
    assert [each.get("reasoning_content") for each in server.sent["messages"]] == [
        None,
        None,
        "Easy.",
        None,
        "",
        None,
    ]


async def test_markup_that_is_split_over_chunks_is_not_shown(server, provider):
    server.stream(*(chunk(content=text) for text in ("<thi", "nk>mull</th", "ink>We open at nine.")), STOP)
    assert (await ask(provider))[0] == "We open at nine."


async def test_cited_pages_and_cache_writes_are_reported(server, provider):
    cited = {"type": "url_citation", "url_citation": {"url": "https://example.com/a", "title": "A"}}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cache_write_tokens": 5}}
    server.stream(chunk(annotations=[cited]), chunk(annotations=[cited]), data({"usage": usage}), STOP)
    _, reply = await ask(provider)
    assert (reply.sources, reply.usage) == ([Source("A", "https://example.com/a")], Usage(9, 2, 0, 5))


async def test_files_join_their_neighbours_text_as_parts(server, provider):
    files = [File("a.png", "image/png", b"png"), File("b.pdf", "application/pdf", b"pdf")]
    server.stream(STOP)
    await ask(provider, HELLO, Entry("user", "", files=files), Entry("user", "Well?"))
    assert server.sent["messages"][1]["content"] == [
        {"type": "text", "text": "Hello"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}},
        {"type": "file", "file": {"filename": "b.pdf", "file_data": "data:application/pdf;base64,cGRm"}},
        {"type": "text", "text": "Well?"},
    ]


async def test_the_plain_form_alternates_strictly_and_has_no_optional_field(server, provider):
    called = Entry("assistant", "", [PastCall("id1", "cart", {}, "[]")])
    server.stream(STOP)
    await ask(provider, HELLO, called, HELLO, response_schema=SCHEMA, cache_key="k", plain=True)
    assert set(server.sent) == {"model", "stream", "messages"}
    roles = [each["role"] for each in server.sent["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


NEEDS_RESPONSES = {"error": {"message": "To use function tools, use /v1/responses."}}


async def test_a_change_that_did_not_help_is_forgotten_and_named(server, provider):
    server.refuse(400, NEEDS_RESPONSES)
    server.refuse(404, "No such route")
    with pytest.raises(ProviderError, match=r"No such route.*the Responses API"):
        await ask(provider)
    server.stream(STOP)
    await ask(provider)
    assert [each.path for each in server.requests] == ["/chat/completions", "/responses", "/chat/completions"]


async def test_an_api_that_the_site_chose_is_never_changed(server, connect):
    server.refuse(400, NEEDS_RESPONSES)
    with pytest.raises(ProviderError, match="use /v1/responses"):
        await ask(connect("openai", options={"api": "chat"}))
    assert len(server.requests) == 1
