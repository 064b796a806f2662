"""Background tools, with a real worker on a real broker."""

import signal
import sys

import psutil
import pytest
from celery import Celery

from masheev_django.engine.base.broker import TASK_NAME
from masheev_django.models import ToolCall
from tests import settings
from tests.site.models import Entry, Release
from tests.support import call, calls, wait_until

from .scenes import ANSWER, MORE_TOOLS, mid_tool, outcome, runs, states, stored


@pytest.fixture
def site(make_server, redis):
    """A web server and a Celery worker with the same settings, neither started."""
    server, worker = (make_server(**MORE_TOOLS, CELERY_BROKER_URL=redis.url) for _ in range(2))
    worker.command = [sys.executable, "-m", "celery", "-A", "tests.resilience.app:celery", "worker"]
    worker.command += ["--concurrency=2", "--loglevel=INFO", "--without-mingle", "--without-gossip"]
    worker.is_ready = lambda: " ready." in worker.log
    return server, worker


def deliver_again(redis):
    with Celery(broker=redis.url, set_as_current=False, fixups=[]) as app:
        app.send_task(TASK_NAME, [str(ToolCall.objects.get().pk)])


def test_a_worker_runs_the_tool_once_reports_progress_and_finishes_the_turn(start, site, model, redis):
    server, worker = start(*site)
    model.default = ANSWER
    visitor = mid_tool(server, model, "report", "export")
    with visitor.socket() as socket:
        assert socket.until("action:progress")["message"] == "Waiting"
    assert stored(visitor).lease_owner is None

    deliver_again(redis)
    wait_until(lambda: worker.log.count("succeeded in") == 1)
    server.kill()
    Release.objects.create(key="report")
    wait_until(lambda: stored(visitor).status == "done")
    deliver_again(redis)
    wait_until(lambda: worker.log.count("succeeded in") == 3)

    assert runs("report") == 1
    assert stored(visitor).messages.last().content == ANSWER
    exported_by = ToolCall.objects.get().result["data"]["exported_by"]
    assert psutil.Process(exported_by).ppid() == worker.process.pid


def test_a_delivery_is_no_approval_and_two_at_once_run_the_tool_once(start, site, model, redis):
    [server] = start(site[0])
    model.script(call("mail_all"))
    asked = (visitor := server.visitor()).say("Write to everyone.")
    deliver_again(redis)
    [worker] = start(site[1])
    wait_until(lambda: "succeeded in" in worker.log)
    assert not Entry.objects.exists()

    worker.send_signal(signal.SIGSTOP)
    decision = {"approvalId": asked["pendingApproval"]["approvalId"], "approved": True}
    visitor.act("resume", {"approval": decision}, wait=0)
    wait_until(lambda: ToolCall.objects.get().state == "offered")
    deliver_again(redis)
    worker.send_signal(signal.SIGCONT)

    assert states(outcome(visitor)) == ["succeeded"]
    wait_until(lambda: worker.log.count("succeeded in") == 3)
    assert Entry.objects.count() == 1


def test_a_killed_worker_is_noticed_long_before_the_timeout_and_a_live_one_is_not(start, site, model):
    server, _ = start(*site)
    lasting = mid_tool(server, model, "lasting", "export")
    doomed = mid_tool(server, model, "doomed", "export")

    psutil.Process(Entry.objects.get(tool="worker", data__doing="doomed").data["pid"]).kill()

    assert (states(outcome(doomed)), runs("doomed")) == (["unknown"], 1)
    Release.objects.create(key="lasting")
    assert states(outcome(lasting)) == ["succeeded"]


def test_with_the_broker_down_the_model_hears_that_nothing_was_done(start, site, model, redis):
    [server] = start(site[0])
    redis.kill()
    model.script(call("export", key="report"))

    turn = server.visitor().say("Export.")

    assert (turn["status"], states(turn)) == ("done", ["failed"])
    assert "nothing was done" in model.results[0]
    assert "could not be sent to Celery" in server.log


def test_a_project_with_no_celery_app_is_told_so(make_server):
    """Celery would otherwise invent an app, and send to a broker that nobody chose."""
    server = make_server(INSTALLED_APPS=[*settings.INSTALLED_APPS, "exports"])
    (app := server.directory / "exports").mkdir()
    (app / "assistant_tools.py").write_text(
        "from masheev_django import tool\n@tool(background=True)\ndef export() -> None:\n    'Export.'"
    )
    with pytest.raises(
        AssertionError, match=r"(?s)masheev\.E004.*export.*import it in the project's __init__"
    ):
        server.manage("check")


def test_background_and_server_calls_share_one_order(start, site, model):
    server, _ = start(*site)
    model.script(calls(call("export", key="a"), call("echo", text="x"), call("export", key="b")), ANSWER)
    (visitor := server.visitor()).say("Export twice.", wait=0)
    wait_until(lambda: runs("a"))
    assert states(visitor.transcript()["turn"]) == ["running", "ready", "ready"]
    Release.objects.bulk_create([Release(key="a"), Release(key="b")])

    assert states(outcome(visitor)) == ["succeeded"] * 3
    ran = Entry.objects.exclude(tool="worker").values_list("tool", flat=True)
    assert list(ran) == ["slow", "echo", "slow"]
