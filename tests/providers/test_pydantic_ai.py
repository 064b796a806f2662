import pytest
from django.core.exceptions import ImproperlyConfigured

from masheev_django.providers import Entry, PastCall, Source, Usage

from .asking import HELLO, SEARCH, ask, calls_of
from .wire import DONE, block, call, chunk, closing, data, opening

MODEL = "openai-chat:m"


async def test_text_calls_and_usage_come_through(server, connect):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
    server.stream(
        chunk(content="One "),
        chunk(content="moment."),
        call("search", '{"q":', id="1", index=0, type="function"),
        call(None, '"tea"}', index=0),
        call("send", '{"body": "Dear', id="2", index=1, type="function"),
        chunk("length"),
        data({"id": "c", "model": "m", "choices": [], "usage": usage}),
        DONE,
    )
    text, reply = await ask(connect("pydantic-ai", model=MODEL), tools=[SEARCH])
    assert (text, reply.finish, reply.usage) == ("One moment.", "length", Usage(9, 2))
    assert calls_of(reply) == [("search", '{"q":"tea"}'), ("send", '{"body": "Dear')]


async def test_the_history_tools_and_settings_reach_the_server(server, connect):
    provider = connect("pydantic-ai", model=MODEL, options={"settings": {"temperature": 0.5}})
    searched = Entry("assistant", "Looking.", [PastCall("id1", "search", {"q": "tea"}, "[]")])
    server.stream(chunk(content="None."), chunk("stop"), DONE)
    await ask(provider, HELLO, searched, tools=[SEARCH], max_output_tokens=50)
    sent = server.sent
    assert [(message["role"], message["content"]) for message in sent["messages"]] == [
        ("system", "Be brief."),
        ("user", "Hello"),
        ("assistant", "Looking."),
        ("tool", "[]"),
    ]
    assert sent["messages"][2]["tool_calls"][0]["id"] == sent["messages"][3]["tool_call_id"] == "id1"
    assert sent["tools"][0]["function"]["name"] == "search"
    assert (sent["temperature"], sent["max_completion_tokens"]) == (0.5, 50)


async def test_an_unknown_vendor_is_a_configuration_error(connect):
    with pytest.raises(ImproperlyConfigured, match="cannot use MODEL 'nobody:m'"):
        connect("pydantic-ai", model="nobody:m")


async def test_a_cited_page_is_a_source(server, connect):
    page = {"type": "web_search_result_location", "url": "https://example.com/a", "title": "A"}
    cited = {"type": "citations_delta", "citation": page | {"cited_text": "Yes", "encrypted_index": "x"}}
    said = {"type": "text_delta", "text": "Yes."}
    server.stream(opening(), block(0, {"type": "text", "text": ""}, cited, said), closing())
    _, reply = await ask(connect("pydantic-ai", model="anthropic:m"))
    assert reply.sources == [Source("A", page["url"])]
