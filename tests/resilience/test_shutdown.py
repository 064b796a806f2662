import signal

import pytest

from masheev_django.models import ToolCall
from tests.site.models import Release
from tests.support import wait_until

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
