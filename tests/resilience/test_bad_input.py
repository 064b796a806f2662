import json
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection
from random import Random
from urllib.parse import quote

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from masheev_django.conf import Limits
from masheev_django.models import ApiKey, Conversation, Inbox, Message
from tests.realtime.sockets import PICK
from tests.support import call, calls, wait_until
from tests.support.visitor import Visitor

from .mangling import AWKWARD, mangled

MIB = 1024 * 1024
SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "enum": ["x"]}}, "required": ["a"]}
TOOLS = [
    {**PICK, "parameters": SCHEMA, "needsApproval": False, "timeout": 1000},
    {"type": "function", "function": {"name": "other", "description": "Other.", "parameters": SCHEMA}},
]
CARD = {"title": "T", "fields": [{"label": "L", "value": "V"}]}
RESULT = {"success": True, "data": {"a": 1}, "components": {"card": CARD}, "events": {"e": {}}}
MESSAGE = {"content": "Hi.", "clientMessageId": "m", "clientTools": TOOLS, "responseSchema": SCHEMA}
PRIVATE = [b"another visitor's secret", b"Traceback", b"site-packages", b"masheev_django", b"test-key"]


def paused_visitor(server, model):
    """One whose conversation has a real call and a real approval to aim at."""
    wait_until(lambda: not Conversation.objects.filter(status="running").exists())
    model.script(calls(call("send_note", to="staff"), call("pick")))
    turn = (visitor := server.visitor(tools=[PICK])).say("Go.")
    return visitor, turn["pendingAction"]["executionId"], turn["pendingApproval"]["approvalId"], turn


def good_frames(visitor, call_id, approval_id, turn):
    return [
        {"type": "hello", "token": visitor.token, "conversationId": visitor.conversation_id, "after": 1},
        {"type": "message", **MESSAGE},
        {"type": "action:result", "invocationId": call_id, "result": RESULT, "interrupted": False},
        {"type": "action:progress", "invocationId": call_id, "message": "Half way."},
        {"type": "approval:decide", "approvalId": approval_id, "approved": False, "reason": "No."},
        {"type": "tools:update", "tools": TOOLS},
        {"type": "stop"},
    ]


def good_requests(visitor, call_id, approval_id, turn):
    one = f"api/conversations/{visitor.conversation_id}"
    said = [{"id": "1", "role": "user", "content": "Hi."}]
    opening = {
        "instructions": "Be brief.",
        "previousToken": visitor.token,
        "language": "de",
        "timeZone": "UTC",
    }
    answer = {"executionId": call_id, "success": True, "output": RESULT, "error": "None."}
    return [
        ("POST", "api/sessions/", {"inboxId": "default", "tools": TOOLS[:1], **opening}),
        ("POST", "api/sessions/", {"inboxId": "default", "signedInstructions": "a:b"}),
        ("PUT", "api/sessions/current/tools/", {"tools": TOOLS}),
        ("POST", "api/conversations/", {"messages": said, "responseSchema": SCHEMA}),
        ("POST", f"{one}/messages/", MESSAGE),
        ("POST", f"{one}/resume/", {"toolResult": answer}),
        (
            "POST",
            f"{one}/resume/",
            {"approval": {"approvalId": approval_id, "approved": False, "reason": ""}},
        ),
        ("POST", f"{one}/progress/", {"executionId": call_id, "message": "Half way."}),
        ("POST", f"{one}/rating/", {"messageId": turn["messageId"], "rating": "up"}),
        ("POST", f"{one}/handoff/", {"requested": False}),
        ("POST", "api/ag-ui/", {"threadId": "t", "runId": "r", "messages": said, "tools": [PICK]}),
        ("POST", "sdk/conversation", {"peerId": "default", "messages": said, "clientTools": TOOLS[1:]}),
        ("POST", "sdk/conversation/list", {"page": 1, "limit": 10, "filter": {"peerId": "default"}}),
        ("GET", f"{one}/events/", ["after", "deltas", "draftId", "draftEnd"]),
        ("GET", f"{one}/turn/", ["turnId"]),
        ("GET", "api/conversations/", ["page", "pageSize"]),
    ]


def send_bad_requests(server, rng, scene, key, count):
    requests = good_requests(*scene)
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as http:
        for _ in range(count):
            method, path, good = rng.choice(requests)
            token = key if path.startswith("sdk") else scene[0].token
            headers = {} if path == "api/sessions/" else {"Authorization": f"Bearer {token}"}
            query, body = "wait=0", None
            if method == "GET":
                query += f"&{rng.choice(good)}={quote(str(rng.choice(AWKWARD))[:500], errors='replace')}"
            else:
                body = mangled(rng, good)
            http.request(method, f"/masheev/{path}?{query}", body, headers)
            response = http.getresponse()
            answer = response.read()
            assert response.status < 500, (path, query, body)
            assert response.status < 400 or "message" in json.loads(answer), (path, query, body)
            assert not any(secret in answer for secret in PRIVATE), (path, query, body)
            yield response.status


def send_bad_frames(rng, scene, count):
    frames = good_frames(*scene)
    with scene[0].socket() as socket:
        for _ in range(count):
            source = mangled(rng, rng.choice(frames))
            socket.connection.send(source, text=source.isascii())
        socket.send("ping")
        socket.until("pong", timeout=60)
    assert not any(secret in json.dumps(socket.frames).encode() for secret in PRIVATE)
    return [frame["code"] for frame in socket.seen("error")]


@pytest.mark.timeout(420)
def test_ten_thousand_bad_bodies_and_frames_cause_no_error_hang_or_leak(serve, model, user):
    server, rng = serve(), Random(6)
    model.default = '{"a": "x"}'
    server.visitor().say(PRIVATE[0].decode())
    _, key = ApiKey.issue(user=user, inbox=Inbox.objects.get())
    process = psutil.Process(server.process.pid)
    statuses, codes, memory = Counter(), Counter(), []

    # Some changes leave a request valid, and those are not counted.
    while codes.total() + sum(count for status, count in statuses.items() if status >= 400) < 10_000:
        statuses.update(send_bad_requests(server, rng, paused_visitor(server, model), key, 100))
        codes.update(send_bad_frames(rng, paused_visitor(server, model), 500))
        memory.append(process.memory_info().rss)

    assert {200, 201, 400, 404, 409} <= set(statuses)
    assert {"bad_json", "invalid_request", "invalid_tool", "already_answered"} <= set(codes)
    assert "Traceback" not in server.log
    assert memory[-1] - memory[4] < 20 * MIB
    wait_until(lambda: not Conversation.objects.filter(status="running").exists())
    wait_until(lambda: len(process.net_connections()) < 60)


def tenfold_bodies():
    most = Limits()
    depth = most.json_depth * 10
    bomb = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 4} for n in range(40)} | {"d40": {}}

    def with_tool(**fields):
        return {"content": "Hi.", "clientTools": [PICK | fields]}

    def with_properties(properties, **more):
        return with_tool(parameters={"type": "object", "properties": properties, **more})

    many_tools = [PICK | {"name": f"t{number}"} for number in range(most.client_tools * 10)]
    return {
        "MESSAGE_CHARS": {"content": "x" * most.message_chars * 10},
        "CLIENT_TOOLS": {"content": "Hi.", "clientTools": many_tools},
        "DESCRIPTION_CHARS": with_tool(description="x" * most.description_chars * 10),
        "TOOL_PARAMETERS": with_properties({f"p{number}": {} for number in range(most.tool_parameters * 10)}),
        "SCHEMA_BYTES": {"content": "Hi.", "responseSchema": {"title": "x" * most.schema_bytes * 10}},
        "a schema that grows": with_properties({"a": {"$ref": "#/$defs/d0"}}, **{"$defs": bomb}),
        "JSON_DEPTH": {"content": "Hi.", "extra": json.loads("[" * depth + "]" * depth)},
        "clientMessageId": {"content": "Hi.", "clientMessageId": "x" * 1000},
    }


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_DATA"), reason="the cap needs Linux")
def test_input_at_ten_times_each_limit_is_refused_under_a_memory_cap(serve, model):
    server, most = serve(), Limits()
    visitor, call_id, _, _ = paused_visitor(server, model)
    one = f"conversations/{visitor.conversation_id}"
    process = psutil.Process(server.process.pid)
    process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + 200 * MIB] * 2)
    stored, cpu = Message.objects.count(), sum(process.cpu_times()[:2])

    with visitor.socket() as socket:
        for name, body in tenfold_bodies().items():
            answer = visitor.post(f"{one}/messages/", body)
            assert answer.status_code in (400, 413), name
            socket.send("message", **body)
            assert socket.until("error")["code"] == answer.json()["code"], name

        huge = "x" * most.body_bytes * 10
        with pytest.raises(ConnectionClosed):
            with suppress(ConnectionError):
                socket.send("message", content=huge)
            socket.until("the end")

    big_result = {"executionId": call_id, "success": True, "output": "x" * most.result_bytes * 10}
    opening = {"inboxId": "default", "instructions": "x" * most.instructions_chars * 10}
    url, bearer = f"{visitor.url}api/{one}/messages/", {"Authorization": f"Bearer {visitor.token}"}
    answers = [
        visitor.post(f"{one}/messages/", {"content": huge}),
        visitor.post(f"{one}/resume/", {"toolResult": big_result}),
        Visitor(server.url).post("sessions/", opening),
        visitor.post("conversations/", {"messages": [{"role": "user", "content": "Hi."}] * 1000}),
        visitor.http.post(url, iter([huge.encode()]), headers=bearer, timeout=30),  # with no Content-Length
        visitor.http.post(url, "[" * most.body_bytes, headers=bearer, timeout=30),
    ]
    assert [answer.status_code for answer in answers] == [413, 413, 413, 400, 413, 400]

    assert sum(process.cpu_times()[:2]) - cpu < 5  # refused, not worked through
    assert Message.objects.count() == stored
    assert visitor.say("Still there?")["status"] == "done"
    assert "Traceback" not in server.log
