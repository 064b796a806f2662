"""Estimates how many tokens a model will count."""

from pydantic_core import to_json

from ...providers import Entry

# Low for English and about right for other scripts, so that an estimate errs towards fitting.
BYTES_PER_TOKEN = 3
_TOKENS_PER_ENTRY = 4


def estimate_tokens(text: str | bytes) -> int:
    size = len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode())
    return size // BYTES_PER_TOKEN + _TOKENS_PER_ENTRY


def entry_tokens(entry: Entry) -> int:
    return estimate_tokens(entry.text) + sum(
        estimate_tokens(call.result) + estimate_tokens(to_json(call.arguments)) for call in entry.calls
    )
