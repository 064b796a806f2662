import pytest

from masheev_django.providers import Entry, PastCall, Source, ToolSpec, Usage

from .asking import HELLO, SEARCH, ask, calls_of, stored
from .wire import block, closing, event, opening, text_block, tool_block

MARK = {"cache_control": {"type": "ephemeral"}}
SEARCHED = Entry("assistant", "", [PastCall("id1", "search", {"q": "tea"}, "No such tea.", failed=True)])


@pytest.fixture
def provider(connect):
    return connect("anthropic")


async def sent_for(server, provider, *history, **fields):
    server.stream(opening(), closing())
    await ask(provider, *history, **fields)
    return server.sent


def thinking_block(index, text, signature=None):
    deltas = [{"type": "thinking_delta", "thinking": letter} for letter in text]
    deltas += [{"type": "signature_delta", "signature": signature}] if signature else []
    return block(index, {"type": "thinking", "thinking": "", "signature": ""}, *deltas)


async def test_text_calls_and_usage_are_read_past_events_that_we_do_not_know(server, provider):
    server.stream(
        opening(cache_read_input_tokens=100, cache_creation_input_tokens=20),
        event("ping"),
        text_block(0, "One ", "moment."),
        event("invented_next_year"),
        tool_block(1, "search", '{"q":', '"tea"}'),
        tool_block(2, "cart"),
        tool_block(3, "cart", ""),
        closing("tool_use"),
    )
    text, reply = await ask(provider)
    assert (text, reply.usage, reply.provider_data) == ("One moment.", Usage(125, 7, 100, 20), None)
    assert calls_of(reply) == [("search", '{"q":"tea"}'), ("cart", ""), ("cart", "")]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("max_tokens", "length"), ("model_context_window_exceeded", "length"), ("refusal", "filtered")],
)
async def test_a_cut_call_is_returned_as_written_with_the_reason(server, provider, reason, finish):
    server.stream(opening(), tool_block(0, "send", '{"body": "Dear'), closing(reason))
    _, reply = await ask(provider)
    assert (calls_of(reply), reply.finish) == ([("send", '{"body": "Dear')], finish)


@pytest.mark.parametrize(("name", "model"), [("anthropic", "m"), ("pydantic-ai", "anthropic:m")])
async def test_signed_thinking_returns_unchanged_separate_and_in_order(server, connect, name, model):
    server.stream(
        opening(),
        thinking_block(0, "Hm.", "sig1"),
        text_block(1, "Looking."),
        thinking_block(2, "", "sig2"),
        block(3, {"type": "redacted_thinking", "data": "opaque"}),
        tool_block(4, "search", '{"q":"tea"}'),
        closing("tool_use"),
    )
    entry = stored(*await ask(connect(name, model=model), tools=[SEARCH]))
    assert entry.text == "Looking."

    sent = await sent_for(server, connect(name, model=model), HELLO, entry, tools=[SEARCH])
    assert sent["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "Hm.", "signature": "sig1"},
        {"type": "text", "text": "Looking."},
        {"type": "thinking", "thinking": "", "signature": "sig2"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "id0", "name": "search", "input": {"q": "tea"}},
    ]


async def test_thinking_that_was_cut_before_its_signature_is_not_kept(server, provider):
    server.stream(opening(), text_block(0, "Well"), thinking_block(1, "Hm"), closing("max_tokens"))
    assert (await ask(provider))[1].provider_data is None


async def test_each_cited_page_is_a_source_once(server, provider):
    page = {"type": "web_search_result_location", "url": "https://example.com/a", "title": "A"}
    result = {"type": "search_result_location", "source": "https://example.com/b", "title": None}
    others = [{"type": "page_location", "document_title": "C"}, {"url": "javascript:alert(1)"}]
    deltas = ({"type": "citations_delta", "citation": each} for each in (page, result, page, *others))
    server.stream(opening(), block(0, {"type": "text", "text": "Yes."}, *deltas), closing())
    text, reply = await ask(provider)
    assert (text, reply.sources) == ("Yes.", [Source("A", page["url"]), Source(*[result["source"]] * 2)])


async def test_stored_thinking_is_sent_and_left_as_it_was(server, provider):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    data = {"anthropic:m": [thought, {"type": "text", "text": "Hi."}]}
    sent = await sent_for(server, provider, HELLO, Entry("assistant", "Hi.", (), data), HELLO)
    assert sent["messages"][1]["content"] == [thought, {"type": "text", "text": "Hi.", **MARK}]
    assert "cache_control" not in str(data)


async def test_roles_alternate_with_no_blank_text_and_no_foreign_data(server, connect):
    blank = Entry("assistant", " \n", SEARCHED.calls, {"openai:m": {"reasoning_content": "Hm."}})
    provider = connect("anthropic", options={"cache": False})
    sent = await sent_for(server, provider, HELLO, HELLO, blank, Entry("user", "Well?"), tools=[SEARCH])
    assert server.requests[0].path == "/v1/messages"
    assert sent["messages"] == [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}] * 2},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "id1", "name": "search", "input": {"q": "tea"}}],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "id1", "content": "No such tea.", "is_error": True},
                {"type": "text", "text": "Well?"},
            ],
        },
    ]


async def test_the_prefix_is_marked_for_caching_and_stays_the_same_as_the_history_grows(server, provider):
    tools = [ToolSpec("cart", "Cart.", {"type": "object"}), SEARCH]
    history = [HELLO, Entry("assistant", "Hi."), HELLO]
    before = await sent_for(server, provider, *history, tools=tools)
    after = await sent_for(server, provider, *history, SEARCHED, tools=tools)

    assert server.requests[1].raw.count(b"cache_control") == 4
    assert (
        after["tools"]
        == before["tools"]
        == [
            {"name": "cart", "description": "Cart.", "input_schema": {"type": "object", "properties": {}}},
            {"name": "search", "description": "Search.", "input_schema": SEARCH.parameters, **MARK},
        ]
    )
    assert after["system"] == before["system"] == [{"type": "text", "text": "Be brief.", **MARK}]
    assert after["messages"][:2] == before["messages"][:2]
    assert ["cache_control" in message["content"][-1] for message in after["messages"]] == [0, 1, 0, 0, 1]


async def test_a_history_with_calls_stays_valid_when_no_tool_is_offered(server, provider):
    sent = await sent_for(server, provider, HELLO, SEARCHED)
    assert (len(sent["tools"]), sent["tool_choice"]) == (1, {"type": "none"})
    assert not {"tools", "tool_choice", "system"} & set(await sent_for(server, provider, instructions=""))


@pytest.mark.parametrize(
    ("field", "enforced"),
    [
        ({"type": "number"}, True),
        ({"type": "object"}, False),
        ({}, False),
        ({"$ref": "#"}, False),
        (True, False),
    ],
)
async def test_a_response_schema_is_enforced_where_the_api_can_express_it(server, provider, field, enforced):
    schema = {"type": "object", "properties": {"total": field}}
    sent = await sent_for(server, provider, response_schema=schema)
    expected = {"format": {"type": "json_schema", "schema": {**schema, "additionalProperties": False}}}
    assert sent.get("output_config") == (expected if enforced else None)
