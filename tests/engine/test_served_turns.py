"""Turns that overlap with other input, which needs a real server."""

from concurrent.futures import ThreadPoolExecutor

from masheev_django.models import Approval, ToolCall
from tests.api.client import PICK, runs
from tests.site.models import Entry, Release
from tests.support import Gate, call, calls, say, wait_until

WORDS = " ".join(f"w{number}" for number in range(50))


def text(socket):
    return "".join(frame["text"] for frame in socket.seen("delta"))


def test_a_reload_in_mid_answer_gets_every_word_once(server, model):
    model.script(say(WORDS, gate=(gate := Gate(after=20))))
    visitor = server.visitor()
    assert visitor.say("hi", wait=0)["status"] == "running"
    gate.wait()
    with visitor.socket() as first:
        while not text(first).endswith("w19"):
            first.until("delta")
    with visitor.socket() as second:
        assert second.until("delta")["text"] == text(first)
        gate.release()
        assert second.until("turn")["content"] == text(second) == WORDS


def test_long_polling_gets_the_same_text(server, model):
    model.script(say(WORDS, delay=0.01))
    visitor = server.visitor()
    visitor.say("hi", wait=0)
    frames, after, draft = [], 0, ""
    while not frames or frames[-1]["type"] != "turn":
        path = f"conversations/{visitor.conversation_id}/events/?deltas=true&wait=20&after={after}{draft}"
        for frame in visitor.get(path).json()["events"]:
            frames.append(frame)
            after = frame.get("seq", after)
            if frame["type"] == "delta":
                draft = f"&draftId={frame['messageId']}&draftEnd={frame['end']}"
    assert WORDS.startswith("".join(frame["text"] for frame in frames if frame["type"] == "delta"))
    assert frames[-1]["content"] == WORDS
    assert [frame["seq"] for frame in frames if "seq" in frame] == list(range(1, after + 1))


def test_stop_closes_the_stream_and_keeps_the_text(server, model):
    model.script(say(WORDS, gate=(gate := Gate(after=1)), calls=[("echo", {"text": "a"})]))
    with server.visitor().socket() as socket:
        socket.send("message", content="hi")
        socket.until("delta")
        socket.send("stop")
        assert (
            socket.until("message")["message"] | {"content": "w0", "state": "stopped"}
            == socket.frames[-1]["message"]
        )
        assert socket.until("turn")["status"] == "stopped"
        wait_until(lambda: gate.abandoned)
        socket.send("message", content="again")
        socket.until("turn", status="done")
    assert runs() == []


def test_stop_before_the_first_word_leaves_no_empty_message(server, model):
    model.script(say(WORDS, gate=(gate := Gate())))
    visitor = server.visitor()
    visitor.say("hi", wait=0)
    gate.wait()
    assert visitor.act("stop")["status"] == "stopped"
    assert visitor.say("again")["status"] == "done"
    assert [each["role"] for each in visitor.transcript()["messages"]] == ["user", "user", "assistant"]


def test_a_stopped_tool_has_an_unknown_outcome_and_reports_late(server, model):
    model.script(call("slow"))
    visitor = server.visitor()
    visitor.say("go", wait=0)
    with visitor.socket() as socket:
        socket.until("action:progress", message="Waiting")
    assert visitor.act("stop")["tools"][0]["state"] == "unknown"
    visitor.say("hello")
    assert "unknown" in model.results[0]
    Release.objects.create(key="")
    wait_until(lambda: ToolCall.objects.get().late_result)
    assert len(model.requests) == 2


def test_a_message_sent_while_busy_is_answered_next(server, model):
    model.script(say("First answer.", gate=(gate := Gate(after=1))), "Second answer.")
    visitor = server.visitor()
    visitor.say("one", wait=0)
    gate.wait()
    assert visitor.say("two", wait=0, clientMessageId="2")["status"] == "running"
    gate.release()
    assert visitor.say("two", clientMessageId="2")["content"] == "Second answer."
    sent = [each["content"] for each in model.requests[-1]["messages"][1:]]
    assert sent == ["one", "First answer.", "two"]


def test_one_approval_sent_many_times_at_once_runs_once(server, model):
    model.script(call("send_note", to="x"))
    visitor = server.visitor()
    turn = visitor.say("send")
    with ThreadPoolExecutor(6) as pool:
        assert {each["status"] for each in pool.map(visitor.decide, [turn] * 6)} == {"done"}
    assert runs() == ["send_note"]


def test_refunds_approved_at_once_in_several_conversations_cannot_dodge_the_threshold(server, model, user):
    model.script(*[call("refund", order_id=1, amount="60")] * 4)
    tabs = [server.visitor(user) for _ in range(4)]
    turns = [tab.say("refund") for tab in tabs]
    with ThreadPoolExecutor(4) as pool:
        statuses = sorted(pool.map(lambda tab, turn: tab.decide(turn)["status"], tabs, turns))
    assert statuses == ["approval_required"] * 3 + ["done"]
    assert len(runs()) == 1
    assert Approval.objects.filter(approver="staff", state="pending").count() == 3


def test_a_replys_calls_run_one_after_another(server, model):
    model.script(calls(call("slow", key="a"), call("slow", key="b")))
    visitor = server.visitor()
    visitor.say("go", wait=0)
    for key, states in ("a", ["running", "ready"]), ("b", ["succeeded", "running"]):
        wait_until(Entry.objects.filter(data__key=key).exists)
        assert [each["state"] for each in visitor.transcript()["turn"]["tools"]] == states
        Release.objects.create(key=key)
    wait_until(lambda: visitor.transcript()["turn"]["status"] == "done")
    assert model.results == ["released", "released"]


def test_a_call_goes_to_another_tab_when_the_one_that_spoke_has_gone(server, model, user):
    model.script(call("pick"), "Done.")
    gone, staying = server.visitor(user, tools=[PICK]), server.visitor(user, tools=[PICK])
    model.replies[0].gate = gate = Gate()
    gone.say("when?", wait=0)
    gate.release()
    staying.conversation_id = gone.conversation_id
    with staying.socket() as socket:
        socket.send(
            "action:result", invocationId=socket.until("action:invoke")["invocationId"], result="Friday"
        )
        socket.until("turn", status="done")
    assert model.results == ["Friday"]


def test_a_page_that_never_answers_does_not_hang_the_turn(server, model):
    model.script(call("pick"), "Unsure.")
    with server.visitor(tools=[PICK | {"timeout": 1000}]).socket() as socket:
        socket.send("message", content="when?")
        assert socket.until("action:done")["state"] == "unknown"
        assert socket.until("turn", status="done")["content"] == "Unsure."
