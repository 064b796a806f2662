from tests.settings import MIDDLEWARE


def test_middleware_sees_the_status_of_a_request_that_waits(serve):
    visitor = serve(MIDDLEWARE=["tests.hosts.status_log.middleware", *MIDDLEWARE]).visitor()
    started = visitor.post("conversations/", {"messages": [{"role": "user", "content": "Hello"}]})
    assert started.json()["content"] == "OK."
    turn = visitor.get(f"conversations/{started.json()['conversationId']}/turn/")
    statuses = [(each.status_code, each.headers["X-Logged-Status"]) for each in (started, turn)]
    assert statuses == [(201, "201"), (200, "200")]
