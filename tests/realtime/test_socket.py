"""The socket on a real Daphne with default settings."""

from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import pytest
from django.contrib.sessions.models import Session as DjangoSession
from django.utils import timezone
from websockets.exceptions import ConnectionClosed, InvalidStatus

from masheev_django.engine.flows.handoff import reply_as_staff
from masheev_django.models import Conversation, Inbox, Message, Session, ToolCall
from tests.site.models import Entry, Release
from tests.support import Gate, call, calls, say, wait_until
from tests.support.visitor import Socket

from .sockets import PICK, address, closing_of

ELSEWHERE = "http://elsewhere.localhost"


def test_a_result_and_a_stop_are_handled_while_the_answer_streams(server, model):
    gate = Gate(after=2)
    model.script(call("pick"), say("One two three", gate=gate))
    with server.visitor(tools=[PICK]).socket() as socket:
        socket.send("message", content="Pick.")
        invoked = socket.until("action:invoke")
        socket.send("action:result", invocationId=invoked["invocationId"], result="blue")
        socket.until("delta", end=len("One two"))
        socket.send("stop")

        assert socket.until("turn", status="stopped")["content"] == "One two"
    wait_until(lambda: gate.abandoned)
    assert "blue" in model.results[0]


def test_a_reloaded_page_gets_the_answer_so_far_and_then_the_rest(server, model):
    words = [f"{number} " for number in range(50)]
    model.script(say(words, gate=(gate := Gate(after=20))))
    visitor = server.visitor()
    with visitor.socket() as socket:
        socket.send("message", content="Count.")
        visitor.conversation_id = socket.until("message")["conversationId"]
        socket.until("delta", end=len("".join(words[:20])))

    with visitor.socket() as socket:
        assert socket.until("delta")["text"] == "".join(words[:20])
        gate.release()
        done = socket.until("turn", status="done")
    assert "".join(delta["text"] for delta in socket.seen("delta")) == done["content"] == "".join(words)


def test_a_turn_goes_on_when_its_tab_closes_during_a_tool(server, model):
    model.script(call("slow"))
    with server.visitor().socket() as socket:
        socket.send("message", content="Do it.")
        socket.until("action:progress")
    Release.objects.create()

    wait_until(lambda: Conversation.objects.get().status == "done")
    assert ToolCall.objects.get().state == "succeeded"


def test_frames_sent_just_before_closing_still_count(server):
    with server.visitor().socket() as socket:
        for number in range(5):
            socket.send("message", content=str(number))

    wait_until(lambda: Message.objects.filter(role="user").count() == 5)
    assert Conversation.objects.count() == 1


@pytest.mark.parametrize("origin", [ELSEWHERE, "null", "http://127.0.0.1:1", "http://127.0.0.1.localhost"])
def test_a_foreign_origin_is_refused_even_with_a_valid_cookie(server, user, origin):
    cookies = "; ".join(f"{name}={value}" for name, value in server.visitor(user).http.cookies.items())
    with pytest.raises(InvalidStatus, match="403"):
        Socket(address(server), origin, additional_headers={"Cookie": cookies})


def test_an_origin_is_allowed_only_for_the_inbox_that_lists_it(server):
    visitor = server.visitor()
    Inbox.objects.create(slug="other", allowed_origins=[ELSEWHERE])
    with Socket(address(server), ELSEWHERE) as socket:
        socket.send("hello", token=visitor.token)
        assert closing_of(socket) == ("origin_not_allowed", 4403)

    Inbox.objects.update(allowed_origins=[ELSEWHERE])
    with visitor.socket(ELSEWHERE) as socket:
        socket.send("message", content="Hello.")
        socket.until("turn", status="done")


@pytest.mark.parametrize(
    ("frame", "refusal"),
    [
        ({"type": "message", "content": "Hello."}, ("hello_first", 4401)),
        ({"type": "hello", "token": "wrong"}, ("session_ended", 4401)),
    ],
)
def test_nothing_but_a_good_hello_opens_a_socket(server, frame, refusal):
    with Socket(address(server)) as socket:
        socket.send(frame["type"], **frame)
        assert closing_of(socket) == refusal


def test_another_visitors_conversation_cannot_be_followed(server):
    (owner := server.visitor()).say("A secret.")
    with Socket(address(server)) as socket:
        socket.send("hello", token=server.visitor().token, conversationId=owner.conversation_id)
        assert closing_of(socket) == ("unknown_conversation", 4404)
    assert len(socket.frames) == 1


def test_deleting_a_conversation_closes_its_sockets(server):
    (visitor := server.visitor()).say("Hello.")
    with visitor.socket() as socket:
        visitor.request("DELETE", f"conversations/{visitor.conversation_id}/")
        assert closing_of(socket) == ("unknown_conversation", 4404)


def past():
    return timezone.now() - timedelta(seconds=1)


REVOCATIONS = {
    "logout": lambda visitor, user: visitor.http.get(f"{visitor.origin}/logout/"),
    "deactivation": lambda visitor, user: type(user).objects.update(is_active=False),
    "new password": lambda visitor, user: type(user).objects.update(password="changed"),
    "expired login": lambda visitor, user: DjangoSession.objects.update(expire_date=past()),
    "expired token": lambda visitor, user: Session.objects.update(expires_at=past()),
}


@pytest.mark.parametrize("revoke", REVOCATIONS.values(), ids=REVOCATIONS)
def test_a_revoked_socket_can_approve_nothing_and_hears_no_more(server, model, user, revoke):
    model.script(call("send_note", to="staff"))
    asked = (visitor := server.visitor(user)).say("Tell staff.")
    with visitor.socket() as acting, visitor.socket() as listening:
        listening.until("turn")
        revoke(visitor, user)

        with suppress(ConnectionClosed):  # a sign-out closes it unasked, perhaps by now
            acting.send("approval:decide", approvalId=asked["pendingApproval"]["approvalId"], approved=True)
        assert closing_of(acting) == ("session_ended", 4401)
        heard = len(listening.frames)
        reply_as_staff(UUID(visitor.conversation_id), user, "A secret.")
        assert closing_of(listening) == ("session_ended", 4401)

    assert len(listening.frames) == heard + 1
    assert not Entry.objects.exists()


def test_a_turn_that_is_larger_than_a_frame_from_a_client_still_arrives(server, model):
    model.script(calls(*[call("pick")] * 6))
    result = {"success": True, "components": {"card": {"title": "x" * 200_000}}}
    with server.visitor(tools=[PICK]).socket() as socket:
        socket.send("message", content="Pick six.")
        for _ in range(6):
            invoked = socket.until("action:invoke")
            socket.send("action:result", invocationId=invoked["invocationId"], result=result)
        tools = socket.until("turn", status="done")["tools"]

    assert [tool["components"] for tool in tools] == [result["components"]] * 6
