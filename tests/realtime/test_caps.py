"""What one client can cost a server."""

import socket as tcp
from contextlib import ExitStack, suppress

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from masheev_django.models import Conversation, Event
from tests.support import Gate, Reply, say, wait_until
from tests.support.visitor import Socket

from .sockets import PICK, address, closing_of

MIB = 1024 * 1024
LIMITS = {"HELLO_SECONDS": 2, "SOCKETS_PER_VISITOR": 3, "BACKLOG_BYTES": MIB // 4, "MODEL_CALLS_AT_ONCE": 2}


@pytest.fixture(scope="module")
def _strict(make_server):
    with make_server(MASHEEV={"LIMITS": LIMITS}) as server:
        yield server


@pytest.fixture
def strict(_strict, model, transactional_db, watch):
    return watch(_strict)


def slow_socket(server, visitor):
    """It reads only when asked to, and the kernel holds little on its behalf."""
    raw = tcp.socket()
    raw.setsockopt(tcp.SOL_SOCKET, tcp.SO_RCVBUF, 64 * 1024)
    raw.connect(("127.0.0.1", server.port))
    socket = Socket(address(server), sock=raw, max_queue=1, compression=None, close_timeout=0)
    socket.send("hello", token=visitor.token, conversationId=visitor.conversation_id)
    socket.until("ready")
    return socket


def test_a_socket_that_never_says_hello_is_closed(strict):
    with Socket(address(strict)) as silent, strict.visitor().socket() as greeted:
        silent.connection.send("x" * 5000)
        assert closing_of(silent) == ("hello_timeout", 4408)
        assert silent.frames[0]["code"] == "too_large"
        greeted.send("ping")
        greeted.until("pong")


def test_a_visitor_may_have_only_so_many_sockets_at_a_time(strict):
    visitor = strict.visitor()

    def one_more():
        with suppress(ConnectionClosed), visitor.socket():
            return True
        return False

    with ExitStack() as stack:
        sockets = [stack.enter_context(visitor.socket()) for _ in range(3)]
        with Socket(address(strict)) as fourth:
            fourth.send("hello", token=visitor.token)
            assert closing_of(fourth) == ("too_many_sockets", 4429)
        strict.visitor().socket().close()
        sockets[0].close()
        wait_until(one_more)


def test_a_flood_of_frames_closes_only_its_own_socket(strict):
    with strict.visitor().socket() as flooding, strict.visitor().socket() as calm:
        with suppress(ConnectionClosed):
            for _ in range(3000):
                flooding.send("tools:update", tools=[PICK])
        assert closing_of(flooding) == ("too_many_frames", 4429)
        calm.send("message", content="Hello.")
        calm.until("turn", status="done")


def test_a_slow_reader_gets_every_word_the_call_and_the_end(strict, model):
    words = [f"{number:0>4000} " for number in range(1000)]
    model.script("Hello.", Reply(words, calls=[("pick", {})]))
    (visitor := strict.visitor(tools=[PICK])).say("Hello.")
    with slow_socket(strict, visitor) as socket:
        socket.until("turn", status="done")
        socket.send("message", content="Count.")
        wait_until(lambda: Conversation.objects.get().status == "client_tool_call")

        socket.send("action:result", invocationId=socket.until("action:invoke")["invocationId"])
        socket.until("turn", status="done")

    assert "".join(delta["text"] for delta in socket.seen("delta")) == "".join(words) + "OK."
    numbers = [frame["seq"] for frame in socket.frames[1:] if "seq" in frame]
    assert numbers == list(range(1, Event.objects.count() + 1))


def test_a_reader_that_has_stopped_costs_no_more_than_its_backlog(strict, model):
    (visitor := strict.visitor()).say("Hello.")
    process = psutil.Process(strict.process.pid)

    def store_events(count):
        conversation = Conversation.objects.get()
        numbers = range(conversation.seq + 1, conversation.seq + count + 1)
        frames = [{"type": "action:progress", "seq": seq, "message": "x" * 10_000} for seq in numbers]
        Event.objects.bulk_create(Event(conversation=conversation, seq=f["seq"], frame=f) for f in frames)
        Conversation.objects.update(seq=numbers[-1])
        return numbers[-1]

    last = store_events(10_000)  # 100 MB
    before = process.memory_info().rss
    with slow_socket(strict, visitor) as stalled:
        with visitor.socket() as reading:  # by its end, the other would have been sent it all too
            reading.until("action:progress", seq=last)
        assert process.memory_info().rss - before < 60 * MIB
        stalled.until("action:progress", seq=last)


def test_turns_beyond_the_cap_on_model_calls_wait_in_line(strict, model):
    model.default = say("Done.", gate=(gate := Gate()))
    visitors = [strict.visitor() for _ in range(6)]
    assert {visitor.say("Hello.", wait=0.2)["status"] for visitor in visitors} == {"running"}
    wait_until(lambda: len(model.requests) >= 2)
    assert len(model.requests) == 2

    gate.release()
    wait_until(lambda: Conversation.objects.filter(status="done").count() == 6)
