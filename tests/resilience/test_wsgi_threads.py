"""Chats on a slow model leave a WSGI process threads for the site's pages."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from uuid import uuid4

import pytest

from masheev_django.models import Conversation
from tests.clients.keys import issue_key
from tests.clients.node import Node
from tests.clients.programs import JavaScriptProgram, PythonProgram
from tests.interop.test_cognipeer import Sdk
from tests.support import Gate, call, say, wait_until
from tests.support.waiting import PATIENCE

from .scenes import outcome


@pytest.fixture
def pool(model):
    with ThreadPoolExecutor(12) as pool:
        yield pool
        model.reset()  # which lets go of held replies


@pytest.fixture
def gate(model):
    model.default = say("Done.", gate=(gate := Gate()))
    return gate


def unanswered(requests):
    return [each for each in requests if not each.done()]


def test_two_requests_wait_and_the_others_are_told_to_ask_again(serve, gate, pool):
    server = serve(wsgi=True)
    visitors = [server.visitor() for _ in range(12)]

    asking = [pool.submit(visitor.say, "Hello.", wait=60) for visitor in visitors]
    wait_until(lambda: len(unanswered(asking)) == 2)

    polling = server.visitor()
    polling.say("Hello.", wait=0)
    assert (
        polling.get(f"conversations/{polling.conversation_id}/events/?after=2&wait=60").json()["events"] == []
    )
    assert polling.http.get(server.page("Home"), timeout=PATIENCE).text == "Home"
    gate.release()
    assert sorted(each.result()["status"] for each in asking) == ["done"] * 2 + ["running"] * 10
    assert {outcome(visitor)["content"] for visitor in visitors} == {"Done."}


def test_clients_that_cannot_ask_again_have_places_of_their_own_or_are_refused_whole(
    serve, model, gate, pool, user
):
    server = serve(wsgi=True)
    sdk, greedy, other = Sdk(server, issue_key(user)), server.visitor(), server.visitor()
    model.script(call("clock"))
    clock = {"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}
    paused = sdk.create("When?", clientTools=[clock])

    def run(visitor):
        message = {"id": "m", "role": "user", "content": "Hello."}
        return visitor.post("ag-ui/", {"threadId": uuid4().hex, "runId": "r", "messages": [message]})

    held = [pool.submit(run, greedy) for _ in range(2)]
    wait_until(lambda: len(model.requests) == 3)
    assert run(greedy).json()["code"] == "busy"
    held += [pool.submit(run, other), pool.submit(sdk.create, "Hello.")]
    wait_until(lambda: len(model.requests) == 5)

    for refused in run(other), sdk.request("POST", "", {"messages": [{"role": "user", "content": "Hi."}]}):
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
    assert Conversation.objects.count() == 5
    resumed = sdk.resume(paused, paused, output="Noon.")
    assert (resumed["error"]["code"], resumed["tools"][0]["status"]) == ("still_running", "succeeded")

    gate.release()
    assert held.pop().result()["content"] == "Done."
    assert all("RUN_FINISHED" in each.result().text for each in held)
    assert all("RUN_FINISHED" in run(greedy).text for _ in range(5))


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_program_backs_off_from_a_single_threaded_worker_and_finishes(
    language, serve, model, gate, pool, user, monkeypatch
):
    server = serve(wsgi=True, arguments=["--threads", "1", "--access-logfile", "-"])
    address = (f"{server.url}/masheev", issue_key(user))
    with ExitStack() as stack:
        if language == "python":
            program = PythonProgram(stack, monkeypatch, *address)
        else:
            program = JavaScriptProgram(stack.enter_context(Node()), *address)
        turn = pool.submit(program, "create", "Hello.")
        wait_until(lambda: server.log.count("/turn/") >= 6)
        gate.release()

        assert turn.result()["content"] == "Done."
        assert program.pauses[:4] == sorted(program.pauses[:4])
        assert all(0.75 <= pause <= 1 for pause in program.pauses[4:])
        assert len(program.pauses) >= 6
