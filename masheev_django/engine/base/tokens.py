"""Estimates how many tokens a model will count."""

from functools import cached_property

from pydantic_core import to_json

from ...providers import Entry, File, ToolSpec

# Low for English and about right for other scripts, so that an estimate errs towards fitting.
BYTES_PER_TOKEN = 3
_TOKENS_PER_ENTRY = 4
TOKENS_PER_IMAGE = 1600  # services scale an image down, whatever its size
_PDF_BYTES_PER_TOKEN = 25


class ToolSpecs(tuple[ToolSpec, ...]):
    """A request's tools, which are serialised once however many steps look at them."""

    @cached_property
    def json(self) -> bytes:
        return to_json(self)


def estimate_tokens(text: str | bytes) -> int:
    size = len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode())
    return size // BYTES_PER_TOKEN + _TOKENS_PER_ENTRY


def entry_tokens(entry: Entry) -> int:
    tokens = estimate_tokens(entry.text) + sum(map(_file_tokens, entry.files))
    for call in entry.calls:
        tokens += estimate_tokens(call.result) + estimate_tokens(to_json(call.arguments))
    return tokens


def _file_tokens(file: File) -> int:
    return file.tokens or TOKENS_PER_IMAGE + (
        len(file.data) // _PDF_BYTES_PER_TOKEN if file.kind == "pdf" else 0
    )
