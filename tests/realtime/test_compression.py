import json

from tests import settings
from tests.support import Gate, say


def test_gzip_middleware_holds_no_event_back(serve, model):
    server = serve(MIDDLEWARE=["django.middleware.gzip.GZipMiddleware", *settings.MIDDLEWARE])
    visitor = server.visitor()
    first_word = "word" * 100  # long enough to be worth compressing

    model.script(say(f"{first_word} more", gate=(gate := Gate(after=1))))
    visitor.say("Hello.", wait=0)
    events = f"conversations/{visitor.conversation_id}/events/?deltas=true&wait=30&after=2"
    assert [event["text"] for event in visitor.get(events).json()["events"]] == [first_word]
    gate.release()

    model.script(say(f"{first_word} more", gate=(gate := Gate(after=1))))
    run = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Hello."}]}
    headers = {"Authorization": f"Bearer {visitor.token}", "Accept-Encoding": "gzip"}
    with visitor.http.post(
        f"{visitor.url}api/ag-ui/", json=run, headers=headers, stream=True, timeout=30
    ) as answer:
        lines = (json.loads(line[5:]) for line in answer.iter_lines(None) if line.startswith(b"data:"))
        assert next(event["delta"] for event in lines if "delta" in event) == first_word
        gate.release()
        assert list(lines)[-1]["type"] == "RUN_FINISHED"
