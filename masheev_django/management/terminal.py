"""Makes text from outside safe to print."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replaces control characters, so that a model's or a tool's text cannot drive the terminal."""
    return _CONTROL.sub("\ufffd", text)
