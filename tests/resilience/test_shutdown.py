import signal

import pytest

from masheev_django.models import ToolCall
from tests.site.models import Entry, Release
from tests.support import call, calls, wait_until

from .scenes import ANSWER, mid_answer, mid_tool, outcome, prepare, runs, states, stored, texts, through


@pytest.mark.parametrize("kind", ["daphne", "uvicorn", "gunicorn", "gunicorn --preload"])
def test_sigterm_hands_turns_over_after_a_short_wait_for_tools(start, make_server, model, kind):
    leaving, staying = start(prepare(make_server, kind), prepare(make_server, "daphne"))
    answering = through(staying, mid_answer(leaving, model))
    quick = through(staying, mid_tool(leaving, model, "quick"))
    stuck = through(staying, mid_tool(leaving, model, "stuck"))
    first_draft = stored(answering).draft_id
    for visitor in (answering, quick, stuck):
        visitor.http.close()  # gunicorn would wait for their idle connections

    leaving.send_signal(signal.SIGTERM)
    wait_until(lambda: stored(answering).draft_id != first_draft)
    Release.objects.create(key="quick")

    assert outcome(answering)["status"] == "done"
    assert texts(answering) == ["Count.", ANSWER]
    assert (states(outcome(quick)), runs("quick")) == (["succeeded"], 1)
    assert (states(outcome(stuck)), runs("stuck")) == (["unknown"], 1)
    # A lease that had to lapse would have counted as a setback.
    assert [stored(visitor).turns.last().crash_count for visitor in (answering, quick, stuck)] == [0, 0, 0]

    Release.objects.create(key="stuck")
    leaving.process.wait(30)
    if kind != "uvicorn":  # which ends by raising the signal again, and so waits for no thread
        assert ToolCall.objects.get(conversation=stuck.conversation_id).late_result["success"]
    assert "Traceback" not in leaving.log


def test_an_async_tool_outlives_a_shutdown_and_the_next_call_waits_for_it(serve_two, model, tmp_path):
    leaving, staying = serve_two()
    model.script(calls(call("await_file", path=str(tmp_path / "go")), call("echo", text="next")), ANSWER)
    (visitor := leaving.visitor()).say("One, then the other.", wait=0)
    wait_until(ToolCall.objects.filter(state="running").exists)

    leaving.send_signal(signal.SIGTERM)
    wait_until(ToolCall.objects.filter(state="unknown").exists)
    assert ToolCall.objects.get(name="echo").held_until
    (tmp_path / "go").touch()

    assert states(outcome(through(staying, visitor))) == ["succeeded", "succeeded"]  # by its late result
    assert list(Entry.objects.values_list("tool", flat=True)) == ["await_file", "echo"]
    leaving.process.wait(30)
    assert "Traceback" not in leaving.log
