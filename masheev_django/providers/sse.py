"""Server-sent events, reduced to their data."""

from .base import ProviderError

MAX_EVENT_BYTES = 4 * 1024 * 1024


class EventSplitter:
    """Works on bytes, where only CR, LF and CRLF end a line, and a split character needs no care."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that `chunk` completes."""
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        unfinished = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if self._line and lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unfinished

        events = []
        data = self._data
        for line in lines:
            if line.startswith(b"data:"):
                data += line[5:]
                data += b"\n"
            elif data and not line:
                if event := bytes(data).strip():
                    events.append(event)
                data.clear()
        if len(data) + len(self._line) > MAX_EVENT_BYTES:
            raise ProviderError("rejected", f"an event in the stream is over {MAX_EVENT_BYTES} bytes")
        return events
