"""Streams that real services sent. They are kept beside the checkout, not in it."""

import gzip
import json
import random
from pathlib import Path

import pytest

from masheev_django.providers import ProviderError

from .asking import ask

RECORDINGS = Path(__file__).parents[3] / "shared" / "recordings" / "streams.jsonl.gz"
ROWS = (
    [json.loads(line) for line in gzip.decompress(RECORDINGS.read_bytes()).splitlines()]
    if RECORDINGS.exists()
    else []
)
FORMATS = {
    "chat": ("openai", {"api": "chat"}),
    "responses": ("openai", {"api": "responses"}),
    "messages": ("anthropic", {}),
}


def cut(stream, pieces, seed):
    ends = sorted(random.Random(seed).sample(range(1, len(stream)), min(pieces, len(stream)) - 1))
    return [stream[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['format']} {row['service']} {row['model']}")
async def test_a_recorded_stream_is_read_rightly_however_it_is_cut(server, connect, row):
    name, options = FORMATS[row["format"]]
    provider = connect(name, model=row["model"], options=options)
    for pieces in (1, 20, 500):
        server.stream(*cut(row["stream"].encode(), pieces, seed=pieces))
        if row["fails"]:
            with pytest.raises(ProviderError):
                await ask(provider)
            continue
        text, reply = await ask(provider)
        calls = [{"name": call.name, "arguments": json.loads(call.arguments or "{}")} for call in reply.calls]
        assert (text, calls, reply.finish) == (row["text"], row["calls"], "stop")
        assert reply.usage.input_tokens > 0
