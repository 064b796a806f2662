"""Gathers a model's streamed text."""

from ...text import storable


class TextBuffer:
    """Joins pieces into text that can be stored. Subclass it to pass the text on as it grows."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._joined = 0  # how many of the pieces `_text` holds
        self._text = ""
        self._half_character = ""

    @property
    def text(self) -> str:
        if self.has_grown:
            new = self._half_character + "".join(self.pieces[self._joined :])
            self._joined = len(self.pieces)
            # JSON writes an emoji as two escapes, and a service may put a chunk's end between them.
            self._half_character = new[-1] if "\ud800" <= new[-1:] <= "\udbff" else ""
            whole = new.removesuffix(self._half_character)
            self._text += storable(whole.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        return self._text

    @property
    def has_grown(self) -> bool:
        """Whether pieces have come since `text` was last read."""
        return self._joined < len(self.pieces)

    def add(self, piece: str) -> None:
        self.pieces.append(piece)

    async def discard(self) -> None:
        """Forgets the text, so that another attempt doubles none of it."""
        self.pieces, self._joined, self._text, self._half_character = [], 0, "", ""
