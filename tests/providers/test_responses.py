from dataclasses import replace

import pytest

from masheev_django.providers import Entry, File, ModelRequest, PastCall, ProviderError, Source, Usage

from .asking import HELLO, SEARCH, ask, calls_of, stored
from .wire import DONE, chunk, event
from .wire import call as call_chunk

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "call_1",
    "name": "search",
    "arguments": '{"q":"a"}',
}
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}}


@pytest.fixture
def provider(connect):
    return connect("openai", options={"api": "responses"})


def message(text, annotations=(), **fields):
    part = {"type": "output_text", "text": text, "annotations": list(annotations)}
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": [part], **fields}


def output(*items):
    events = b""
    for index, item in enumerate(items):
        opening = {name: value for name, value in item.items() if name in ("type", "id", "name")}
        events += event("response.output_item.added", output_index=index, item=opening)
        for part in item["content"] if item["type"] == "message" else ():
            events += event(f"response.{part['type']}.delta", delta=part.get("text") or part["refusal"])
        events += event("response.output_item.done", output_index=index, item=item)
    return events


def end(kind="completed", **response):
    return event(f"response.{kind}", response={"status": kind, **response})


async def replayed(server, provider, *items, **changes):
    """The items that go back for a reply made of `items`."""
    server.stream(output(*items), end())
    entry = replace(stored(*await ask(provider)), **changes)
    server.stream(end())
    await ask(provider, HELLO, entry)
    return server.sent["input"][2:]


async def test_a_request_stores_nothing_and_keeps_optional_parameters_optional(server, provider):
    server.stream(end())
    await ask(provider, tools=[SEARCH], max_output_tokens=5, cache_key="inbox")
    assert server.requests[0].path == "/responses"
    tool = {"name": "search", "description": "Search.", "parameters": SEARCH.parameters, "strict": False}
    assert server.sent == {
        "model": "m",
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 16,
        "prompt_cache_key": "inbox",
        "tools": [{"type": "function", **tool}],
        "input": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
    }


async def test_text_calls_usage_and_cited_pages_are_read(server, provider):
    cited = [
        {"type": "url_citation", "url": url, "title": "A"} for url in ("https://example.com", "javascript:a")
    ]
    usage = {
        "input_tokens": 9,
        "output_tokens": 2,
        "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3},
    }
    server.stream(output(THOUGHT, message("One.", cited), message("Two.", cited), CALL), end(usage=usage))
    text, reply = await ask(provider)
    assert (text, calls_of(reply)) == ("One.\n\nTwo.", [("search", '{"q":"a"}')])
    assert (reply.usage, reply.sources) == (Usage(9, 2, 4, 3), [Source("A", "https://example.com")])


async def test_reasoning_and_phases_return_where_they_stood(server, provider):
    first, second = message("Looking.", phase="commentary"), message("Still.", phase="commentary")
    assert await replayed(server, provider, THOUGHT, first, second, THOUGHT, CALL) == [
        THOUGHT,
        first | {"status": "completed"},
        second | {"status": "completed"},
        THOUGHT,
        CALL | {"call_id": "id0"},
        {"type": "function_call_output", "call_id": "id0", "output": "ok"},
    ]


@pytest.mark.parametrize(
    ("items", "changes"),
    [
        ([message("Hi"), THOUGHT], {}),
        ([THOUGHT | {"encrypted_content": None}, message("Hi")], {}),
        ([THOUGHT, {"type": "web_search_call", "id": "ws_1"}, message("Hi")], {}),
        ([message("Hi"), THOUGHT, CALL], {"calls": ()}),
    ],
    ids=["nothing follows", "only an id", "a hosted tool follows", "its call is gone"],
)
async def test_reasoning_that_would_be_refused_does_not_return(server, provider, items, changes):
    (item,) = await replayed(server, provider, *items, **changes)
    assert (item["content"], "id" in item) == ("Hi", False)


async def test_a_call_loses_its_id_when_the_text_before_it_and_so_its_reasoning_are_gone(server, provider):
    called, _ = await replayed(server, provider, THOUGHT, message("Hi"), CALL, text="")
    assert (called["type"], "id" in called) == ("function_call", False)


async def test_reasoning_returns_only_to_its_own_model_and_api(server, provider, connect):
    server.stream(output(THOUGHT, CALL), end())
    entry = stored(*await ask(provider))
    server.stream(end())
    await ask(connect("openai", model="other", options={"api": "responses"}), HELLO, entry)
    server.stream(chunk("stop"), DONE)
    await ask(connect("openai"), HELLO, entry)
    assert not any(b"sealed" in each.raw or b"fc_1" in each.raw for each in server.requests)


async def test_a_conversation_begun_on_chat_completions_continues(server, provider, connect):
    signed = call_chunk("search", "{}", id="1", extra_content={"google": {}})
    server.stream(chunk(reasoning_content="Hm.", content="Looking."), signed, chunk("stop"), DONE)
    entry = stored(*await ask(connect("openai")))
    assert entry.provider_data == {"openai:m": {"reasoning_content": "Hm."}}
    server.stream(end())
    await ask(provider, HELLO, entry)
    assert server.sent["input"][2:] == [
        {"type": "message", "role": "assistant", "content": "Looking."},
        {"type": "function_call", "call_id": "id0", "name": "search", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "id0", "output": "ok"},
    ]


@pytest.mark.parametrize(
    ("reason", "finish"), [("max_output_tokens", "length"), ("content_filter", "filtered")]
)
async def test_an_incomplete_response_says_why(server, provider, reason, finish):
    server.stream(output(message("Hi")), end("incomplete", incomplete_details={"reason": reason}))
    text, reply = await ask(provider)
    assert (text, reply.finish) == ("Hi", finish)


async def test_a_refusal_is_shown_and_marked(server, provider):
    server.stream(output(message("") | {"content": [{"type": "refusal", "refusal": "No."}]}), end())
    text, reply = await ask(provider)
    assert (text, reply.finish) == ("No.", "filtered")


async def test_a_server_that_streams_nothing_but_the_end_is_read(server, provider):
    server.stream(end(output=[message("Hi"), CALL]))
    text, reply = await ask(provider)
    assert (text, calls_of(reply)) == ("Hi", [("search", '{"q":"a"}')])


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (b"", "unavailable"),
        (end("failed", error={"code": "server_error"}), "unavailable"),
        (end("failed", error={"code": "rate_limit_exceeded"}), "rate_limited"),
        (event("error", error={"code": "context_length_exceeded"}), "too_long"),
        (event("error", code="insufficient_quota"), "credentials"),
        (
            event("response.output_item.added", output_index=1, item=CALL | {"arguments": ""}) + end(),
            "unavailable",
        ),
    ],
    ids=["cut", "failed", "busy", "too long", "no credit", "half a call"],
)
async def test_a_response_that_does_not_finish_fails(server, provider, last, kind):
    server.stream(output(message("Hi")), *filter(None, [last]))
    with pytest.raises(ProviderError) as caught:
        await ask(provider)
    assert caught.value.kind == kind


@pytest.mark.parametrize(("schema", "strict"), [(TOTAL, False), (TOTAL | {"required": ["total"]}, True)])
async def test_a_typed_answer_is_strict_only_if_every_property_is_required(server, provider, schema, strict):
    server.stream(end())
    await ask(provider, response_schema=schema, tools=[SEARCH])
    closed = schema | {"additionalProperties": False}
    assert server.sent["text"] == {
        "format": {"type": "json_schema", "name": "answer", "schema": closed, "strict": strict}
    }


async def test_a_sites_tools_and_text_settings_join_ours(server, connect):
    body = {"tools": [{"type": "web_search"}], "text": {"verbosity": "low"}}
    server.stream(end())
    await ask(
        connect("openai", options={"api": "responses", "body": body}), tools=[SEARCH], response_schema=TOTAL
    )
    assert [tool["type"] for tool in server.sent["tools"]] == ["function", "web_search"]
    assert set(server.sent["text"]) == {"format", "verbosity"}


async def test_files_are_parts_of_their_message(server, provider):
    files = [File("a.png", "image/png", b"png"), File("b.pdf", "application/pdf", b"pdf")]
    server.stream(end())
    await ask(provider, Entry("user", "", files=files))
    assert server.sent["input"][1]["content"] == [
        {"type": "input_image", "image_url": "data:image/png;base64,cG5n", "detail": "auto"},
        {"type": "input_file", "filename": "b.pdf", "file_data": "data:application/pdf;base64,cGRm"},
    ]


async def test_the_plain_form_alternates_strictly_and_still_stores_nothing(server, provider):
    called = Entry("assistant", "", [PastCall("id1", "cart", {}, "[]")])
    server.stream(end())
    await ask(provider, HELLO, HELLO, called, HELLO, response_schema=TOTAL, cache_key="k", plain=True)
    assert (set(server.sent), server.sent["store"]) == ({"model", "stream", "store", "input"}, False)
    kinds = [item.get("role") or item["type"] for item in server.sent["input"]]
    assert kinds == ["system", "user", "function_call", "function_call_output", "assistant", "user"]


async def test_openai_is_told_to_cache_the_instructions_and_the_latest_earlier_messages(connect):
    history = [Entry(role, f"{role} {turn}") for turn in range(4) for role in ("user", "assistant")][:-1]
    body = connect("openai", base_url=None, api_key="key").body(ModelRequest("Be brief.", history))
    marked = [item["content"][-1]["text"] for item in body["input"] if "prompt_cache_breakpoint" in str(item)]
    assert marked == ["Be brief.", "user 1", "user 2"]
