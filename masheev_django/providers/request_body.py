"""Writes a request's JSON. Files are encoded as they are sent, since all at once would hold up the loop."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator
from dataclasses import dataclass
from secrets import token_hex
from typing import Any

from pydantic_core import to_json

_PIECE_BYTES = 3 * 64 * 1024  # a multiple of three needs no padding
_PLACEHOLDER = token_hex(16)  # which no visitor or service sees, so no text holds it


class InBase64:
    """Stands in a body for the string of `prefix` and then `data` in base64."""

    def __init__(self, data: bytes, prefix: str = "") -> None:
        self.data, self.prefix = data, prefix


@dataclass(frozen=True, slots=True)
class RequestBody:
    """JSON in parts, with a file between each two."""

    parts: list[bytes]
    files: list[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts)) + sum(-(-len(file) // 3) * 4 for file in self.files)

    def content(self) -> bytes | AsyncIterator[bytes]:
        return self._pieces() if self.files else self.parts[0]

    async def _pieces(self) -> AsyncIterator[bytes]:
        for part, file in zip(self.parts, [*self.files, b""], strict=True):
            yield part
            for start in range(0, len(file), _PIECE_BYTES):
                yield b64encode(file[start : start + _PIECE_BYTES])
                await asyncio.sleep(0)  # a fast connection never makes the writer wait


def request_body(fields: dict[str, Any]) -> RequestBody:
    files = []

    def set_aside(value: object) -> str:
        if not isinstance(value, InBase64):
            raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
        files.append(value.data)
        return value.prefix + _PLACEHOLDER

    text = to_json(fields, fallback=set_aside)
    return RequestBody(text.split(_PLACEHOLDER.encode()) if files else [text], files)
