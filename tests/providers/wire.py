"""A loopback server that sends exactly the bytes it is given, and builders for both vendors' events."""

import asyncio
import json
from dataclasses import dataclass, field

HANG = object()  # say nothing more until the client leaves
DROP = object()  # close the connection in mid-body


@dataclass
class Answer:
    parts: list
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


class WireServer:
    def __init__(self):
        self.answers = []
        self.requests = []
        self.connections = 0
        self.client_left = asyncio.Event()
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exc):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def stream(self, *parts, headers=None):
        self.answers.append(
            Answer(list(parts), 200, {"content-type": "text/event-stream", **(headers or {})})
        )

    def refuse(self, status, body, headers=None):
        headers = {"content-type": "application/json", **(headers or {})}
        self.answers.append(Answer([json.dumps(body).encode()], status, headers))

    @property
    def sent(self):
        return self.requests[-1].body

    async def _serve(self, reader, writer):
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        try:
            while await self._answer(reader, writer):
                pass
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        finally:
            writer.close()

    async def _answer(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        raw = await reader.readexactly(int(headers["content-length"]))
        self.requests.append(Received(first.split()[1], headers, raw))
        answer = self.answers.pop(0)
        if answer.status:
            head = "".join(f"{name}: {value}\r\n" for name, value in answer.headers.items())
            writer.write(f"HTTP/1.1 {answer.status} X\r\ntransfer-encoding: chunked\r\n{head}\r\n".encode())
        for part in answer.parts:
            if part is HANG:
                await reader.read()
                self.client_left.set()
            if part is HANG or part is DROP:
                return False
            if isinstance(part, bytes):
                writer.write(b"%x\r\n%s\r\n" % (len(part), part))
                await writer.drain()
            await asyncio.sleep(part if isinstance(part, float) else 0)
        writer.write(b"0\r\n\r\n")
        return True


def data(value):
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


DONE = b"data: [DONE]\n\n"


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return data(
        {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    )


def call(name=None, arguments=None, **fields):
    function = {key: value for key, value in (("name", name), ("arguments", arguments)) if value is not None}
    return chunk(tool_calls=[{"function": function, **fields}])


def event(kind, **fields):
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


def opening(**usage):
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    return event(
        "message_start", message={**message, "usage": {"input_tokens": 5, "output_tokens": 1, **usage}}
    )


def block(index, start, *deltas):
    middle = b"".join(event("content_block_delta", index=index, delta=delta) for delta in deltas)
    return (
        event("content_block_start", index=index, content_block=start)
        + middle
        + event("content_block_stop", index=index)
    )


def text_block(index, *texts):
    return block(
        index, {"type": "text", "text": ""}, *({"type": "text_delta", "text": text} for text in texts)
    )


def tool_block(index, name, *fragments):
    deltas = ({"type": "input_json_delta", "partial_json": fragment} for fragment in fragments)
    return block(index, {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": {}}, *deltas)


def closing(reason="end_turn", output_tokens=7):
    delta = event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": output_tokens})
    return delta + event("message_stop")
