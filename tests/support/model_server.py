"""Model servers on loopback that answer from a script."""

import json
import re
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select
from uuid import uuid4

from .waiting import wait_until


class Gate:
    """Holds a reply after `after` chunks of text. One that is never released is a stall."""

    def __init__(self, after=0):
        self.after = after
        self.reached = self.released = False
        self.abandoned = False  # the client hung up while it was held

    def wait(self):
        wait_until(lambda: self.reached)

    def release(self):
        self.released = True


@dataclass
class Reply:
    text: str | list[str] = ""  # a string goes word by word
    calls: list[tuple[str, dict | str]] = field(default_factory=list)
    delay: float = 0  # seconds before each chunk
    gate: Gate | None = None
    sources: dict[str, str] = field(default_factory=dict)  # titles by address; chat completions only
    cut: bool = False  # drop the connection after the text
    finish: str | None = None
    usage: tuple[int, int] = (10, 5)
    cached: int = 0  # how many of the tokens read were in the cache
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    error: dict | list | None = None  # the body that goes with another status than 200

    @property
    def written_calls(self):
        """Each call's name, and its arguments as text."""
        return [(name, each if isinstance(each, str) else json.dumps(each)) for name, each in self.calls]


say = Reply


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def calls(*replies):
    """Several `call`s in one reply."""
    return Reply(calls=[each for reply in replies for each in reply.calls])


def fail(status, headers=None, error=None):
    return Reply(status=status, headers=headers or {}, error=error)


def history_faults(messages):
    """Yields each reason why a strict provider would refuse this history."""
    awaited, seen = [], set()
    for message in messages:
        if message["role"] == "tool":
            if not awaited or awaited.pop(0) != message["tool_call_id"]:
                yield f"a result out of place: {message}"
        else:
            if awaited:
                yield f"calls without a result: {awaited}"
            awaited = [each["id"] for each in message.get("tool_calls") or ()]
            for each in message.get("tool_calls") or ():
                if not each["id"] or each["id"] in seen:
                    yield f"an empty or repeated call id: {each}"
                seen.add(each["id"])
        if not message.get("tool_calls") and not str(message.get("content") or "").strip():
            yield f"an empty message: {message}"
    if awaited:
        yield f"calls without a result: {awaited}"


class ScriptedServer(ThreadingHTTPServer):
    """Keeps the script. A subclass writes each reply in its own wire format."""

    request_queue_size = 1024

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Exchange)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()  # or its thread would go on polling a descriptor that some other socket now has
        super().__exit__(*error)

    def reset(self):
        self.replies = deque()
        self.default = "OK."  # once the script has run out
        self.requests = []
        self.faults = []

    def script(self, *replies):
        """Queues replies: each a `Reply`, a string, or a function from the request's body to either."""
        self.replies.extend(replies)

    def reply_to(self, request):
        self.requests.append(request)
        try:
            reply = self.replies.popleft()
        except IndexError:
            reply = self.default
        reply = reply(request) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply

    def answer(self, exchange):
        reply = self.reply_to(exchange.body)
        if reply.status == 200:
            exchange.begin(200, "text/event-stream", reply.headers)
            self.stream(exchange, reply)
        else:
            error = reply.error or {"error": {"message": "provider detail", "type": "scripted"}}
            exchange.refuse(reply.status, error, reply.headers)

    def stream(self, exchange, reply):
        raise NotImplementedError


class Exchange(BaseHTTPRequestHandler):
    """One request, with its `path`, `headers` and parsed `body`, and the means to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *args):
        pass

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answer(self)
        self.write("")

    def begin(self, status, kind, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Transfer-Encoding": "chunked", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def refuse(self, status, error, headers=None):
        self.begin(status, "application/json", headers)
        self.write(json.dumps(error))

    def paced(self, reply):
        """Yields the reply's text chunk by chunk, and sees to its delay, its gate and its cut."""
        chunks = re.findall(r"\s*\S+|\s+", reply.text) if isinstance(reply.text, str) else reply.text
        for sent, chunk in enumerate([*chunks, None]):
            if reply.gate and reply.gate.after == sent:
                self.hold(reply.gate)
            if chunk is not None:
                time.sleep(reply.delay)
                yield chunk
        if reply.cut:
            raise ConnectionAbortedError

    def hold(self, gate):
        gate.reached = True
        script = self.server.replies
        while not gate.released and script is self.server.replies:
            # The request has been read in full, so a readable socket is a closed one.
            if select([self.connection], [], [], 0.02)[0]:
                gate.abandoned = True
                raise ConnectionAbortedError

    def event(self, data, name=None):
        self.write((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n")

    def write(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def stream_chunks(exchange, reply, opening=None, on_first_call=None):
    """Writes a reply as chat completions, with a vendor's own fields in an opening delta and on a call."""

    def event(**fields):
        chunk = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        exchange.event(chunk | fields)

    def delta(delta, finish=None):
        event(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    if opening:
        delta(opening)
    for chunk in exchange.paced(reply):
        delta({"content": chunk})
    for url, title in reply.sources.items():
        delta({"annotations": [{"type": "url_citation", "url_citation": {"url": url, "title": title}}]})
    for index, (name, arguments) in enumerate(reply.written_calls):
        function = {"name": name, "arguments": arguments}
        extra = on_first_call if on_first_call and index == 0 else {}
        delta(
            {
                "tool_calls": [
                    {"index": index, "id": uuid4().hex[:9], "type": "function", "function": function} | extra
                ]
            }
        )
    delta({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
    read, written = reply.usage
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    if reply.cached:
        usage["prompt_tokens_details"] = {"cached_tokens": reply.cached}
    event(choices=[], usage=usage)
    exchange.write("data: [DONE]\n\n")


class ModelServer(ScriptedServer):
    """Speaks chat completions, and notes in `faults` any history that a strict provider would refuse."""

    def __init__(self, port=0):
        super().__init__(port)
        self.url = f"{self.origin}/v1"
        self.settings = {"PROVIDER": "openai", "MODEL": "scripted", "BASE_URL": self.url}

    @property
    def results(self):
        """The tool results in the latest request, as text."""
        return [each["content"] for each in self.requests[-1]["messages"] if each["role"] == "tool"]

    @property
    def offered(self):
        """The names of the tools in the latest request."""
        return {each["function"]["name"] for each in self.requests[-1].get("tools", ())}

    def reply_to(self, request):
        self.faults.extend(history_faults(request["messages"]))
        return super().reply_to(request)

    def stream(self, exchange, reply):
        stream_chunks(exchange, reply)
