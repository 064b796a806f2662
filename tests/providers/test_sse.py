import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masheev_django.providers import ProviderError
from masheev_django.providers.anthropic.reader import EventReader
from masheev_django.providers.openai.chat_reader import ChunkReader
from masheev_django.providers.sse import MAX_EVENT_BYTES, EventSplitter

from . import wire

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
cuts = st.lists(st.integers(0, 300))


def split(stream, cuts):
    splitter = EventSplitter()
    edges = [0, *sorted(cuts), None]
    return [event for start, end in pairwise(edges) for event in splitter.feed(stream[start:end])]


@seeded
@given(
    values=st.lists(
        st.lists(st.text() | st.text("\u2028\u2029\x85\x0b\x0c\x1c\r\n:"), max_size=3), max_size=5
    ),
    line_end=st.sampled_from(["\n", "\r", "\r\n"]),
    field=st.sampled_from(["data:", "data: "]),
    noise=st.sampled_from(["", ": keep-alive\n", "event: x\n", "id: 1\n", "\n", "data:\n\n"]),
    cuts=cuts,
)
def test_events_survive_any_line_end_and_any_split(values, line_end, field, noise, cuts):
    texts = [json.dumps(value, ensure_ascii=False, indent=0) for value in values]
    stream = "".join(noise + field + text.replace("\n", "\n" + field) + "\n\n" for text in texts)
    assert [json.loads(event) for event in split(stream.replace("\n", line_end).encode(), cuts)] == values


@seeded
@given(st.lists(st.sampled_from([b"data:", b"\r", b"\n", b" "]) | st.binary(max_size=3)).map(b"".join), cuts)
def test_where_any_bytes_are_split_changes_nothing(stream, cuts):
    assert split(stream, cuts) == split(stream, [])


@pytest.mark.parametrize("piece", [b"x" * 65536, b"data: " + b"x" * 65536 + b"\n"], ids=["line", "event"])
def test_an_endless_event_is_refused_at_the_limit(piece):
    splitter = EventSplitter()
    with pytest.raises(ProviderError, match="over"):
        for _ in range(MAX_EVENT_BYTES // 65536 + 1):
            splitter.feed(piece)


def containers(value):
    if isinstance(value, dict | list):
        yield from ((value, key) for key in (value if isinstance(value, dict) else range(len(value))))
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


CHUNKS = (
    wire.chunk(
        content="Hi", reasoning_content="Hm", reasoning_details=[{"type": "reasoning.text", "text": "a"}]
    )
    + wire.call("a", "{", id="1", index=0)
    + wire.call(None, "}", index=0)
    + wire.chunk("stop")
    + wire.data({"usage": {"prompt_tokens": 1, "completion_tokens": 2}})
)
EVENTS = wire.opening() + wire.text_block(0, "Hi") + wire.tool_block(1, "a", "{}") + wire.closing()


@pytest.mark.parametrize(
    ("reader_class", "stream"), [(ChunkReader, CHUNKS), (EventReader, EVENTS)], ids=["openai", "anthropic"]
)
@seeded
@given(st.data())
def test_a_value_of_the_wrong_type_gives_a_provider_error_or_a_well_typed_reply(reader_class, stream, data):
    events = [json.loads(event) for event in split(stream, [])]
    holder, key = data.draw(st.sampled_from(list(containers(events))))
    holder[key] = data.draw(st.sampled_from([None, True, 7, float("inf"), "x", [], [1], {}, {"a": 1}]))
    reader = reader_class("key")
    with suppress(ProviderError):
        texts = [reader.take(json.dumps(event).encode()) or "" for event in events]
        reply = reader.reply()
        texts += [part for call in reply.calls for part in (call.name, call.arguments)]
        assert all(isinstance(text, str) for text in texts)
