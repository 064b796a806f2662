"""What every provider that talks to a server must do when the server, or the caller, gives up."""

import asyncio
import gzip
import socket
import traceback
from dataclasses import dataclass

import pytest
from django.utils.http import http_date

from masheev_django.providers import ModelRequest, ProviderError

from .asking import HELLO, ask
from .wire import DONE, DROP, HANG, Answer, chunk, closing, data, event, opening, text_block

KEY = "sk-test-0123456789"


@dataclass
class Vendor:
    provider: str
    model: str
    start: bytes  # says "Hi"
    end: bytes
    overloaded: bytes


OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
CHUNKS = (chunk(content="H") + chunk(content="i"), chunk("stop") + DONE, data({"error": OVERLOADED}))
OPENAI = Vendor("openai", "m", *CHUNKS)
ANTHROPIC = Vendor(
    "anthropic", "m", opening() + text_block(0, "H", "i"), closing(), event("error", error=OVERLOADED)
)
ADAPTER = Vendor("pydantic-ai", "openai-chat:m", *CHUNKS)

read_by_us = pytest.mark.parametrize("vendor", [OPENAI, ANTHROPIC], ids=lambda vendor: vendor.provider)


@pytest.fixture(params=[OPENAI, ANTHROPIC, ADAPTER], ids=lambda vendor: vendor.provider)
def vendor(request):
    return request.param


@pytest.fixture
def build(connect, vendor):
    return lambda **settings: connect(vendor.provider, model=vendor.model, **settings)


async def failure(provider):
    pieces = []
    with pytest.raises(ProviderError) as caught:
        await provider.stream(ModelRequest("", [HELLO]), pieces.append)
    return "".join(pieces), caught.value


STATUSES = [
    (400, {"message": "Unknown parameter."}, "rejected"),
    (400, {"code": "context_length_exceeded"}, "too_long"),
    (400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, "too_long"),
    (400, {"message": "Your credit balance is too low."}, "credentials"),
    (401, {}, "credentials"),
    (402, {}, "credentials"),
    (403, {}, "credentials"),
    (404, {}, "rejected"),
    (408, {}, "unavailable"),
    (413, {}, "too_long"),
    (429, {"type": "rate_limit_error"}, "rate_limited"),
    (429, {"type": "insufficient_quota"}, "credentials"),
    (500, {"message": "the request exceeds the available context size"}, "too_long"),
    (503, {}, "unavailable"),
    (529, OVERLOADED, "unavailable"),
]


async def test_each_refusal_has_its_kind_and_is_not_retried(server, build):
    provider = build()
    kinds = []
    for status, error, _ in STATUSES:
        server.refuse(status, {"error": error})
        kinds.append((status, error, (await failure(provider))[1].kind))
    assert kinds == STATUSES
    assert len(server.requests) == len(STATUSES)


async def test_retry_after_is_read_in_each_form(server, build):
    provider = build()
    for headers, seconds in [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": http_date(1)}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ]:
        server.refuse(429, {}, headers)
        assert (await failure(provider))[1].retry_after == seconds


async def test_a_key_that_the_server_echoes_reaches_no_log(server, build):
    server.refuse(401, {"error": {"message": f"Wrong key:\n{KEY}"}})
    _, error = await failure(build(api_key=KEY))
    assert "Wrong key" in str(error)
    assert KEY not in "".join(traceback.format_exception(error))
    assert any(KEY in value for value in server.requests[0].headers.values())


@pytest.mark.parametrize("key", ["x", "text"])
async def test_a_short_key_leaves_the_log_readable(server, build, key):
    server.refuse(400, {"error": {"message": "over the maximum context"}})
    assert "over the maximum context" in str((await failure(build(api_key=key)))[1])


async def test_another_server_never_gets_the_key_in_the_environment(server, vendor, build, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    for key in (None, "its-own-key"):
        server.stream(vendor.start, vendor.end)
        assert (await ask(build(api_key=key)))[0] == "Hi"
        assert KEY not in str(server.requests[-1].headers)


@read_by_us
async def test_without_a_base_url_the_environment_gives_address_and_key(server, vendor, build, monkeypatch):
    monkeypatch.setenv(f"{vendor.provider.upper()}_API_KEY", KEY)
    monkeypatch.setenv(f"{vendor.provider.upper()}_BASE_URL", server.url)
    server.stream(vendor.start, vendor.end)
    await ask(build(base_url=None))
    assert KEY in str(server.requests[0].headers)


@pytest.mark.parametrize("ending", ["an error event", "a dropped connection", "an early end"])
async def test_a_stream_that_fails_half_way_can_be_retried(server, vendor, build, ending):
    last = {"an error event": [vendor.overloaded], "a dropped connection": [DROP], "an early end": []}[ending]
    provider = build()
    server.stream(vendor.start, *last)
    text, error = await failure(provider)
    assert "Hi".startswith(text)
    assert error.kind == "unavailable"
    server.stream(vendor.start, vendor.end)
    assert (await ask(provider))[0] == "Hi"


@pytest.mark.parametrize("status", [0, 200], ids=["before the headers", "in the body"])
async def test_silence_is_a_stall(server, build, status):
    server.answers.append(Answer([HANG], status, {"content-type": "text/event-stream"}))
    _, error = await failure(build(timeout=0.2))
    assert (error.kind, str(error)) == ("unavailable", "the model sent nothing for 0.2 seconds")


async def test_a_server_that_is_down_is_unavailable(build):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        _, error = await failure(build(base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}"))
    assert error.kind == "unavailable"


async def test_cancelling_closes_the_connection(server, vendor, build):
    server.stream(vendor.start, HANG)
    spoke = asyncio.Event()
    task = asyncio.create_task(build().stream(ModelRequest("", [HELLO]), lambda _: spoke.set()))
    await asyncio.wait_for(spoke.wait(), 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await asyncio.wait_for(server.client_left.wait(), 30)


@read_by_us
@pytest.mark.parametrize("after", [HANG, DROP, b"data: {broken\n\n"], ids=["hang", "drop", "noise"])
async def test_nothing_after_the_end_spoils_a_whole_answer(server, vendor, build, after):
    server.stream(vendor.start, vendor.end, after)
    assert (await ask(build(timeout=3600)))[0] == "Hi"


@read_by_us
async def test_calls_share_a_connection(server, vendor, build):
    provider = build()
    for _ in range(3):
        server.stream(vendor.start + vendor.end)
        await ask(provider)
    assert server.connections == 1


@read_by_us
async def test_a_stream_that_is_compressed_unasked_is_read(server, vendor, build):
    server.stream(gzip.compress(vendor.start + vendor.end), headers={"content-encoding": "gzip"})
    assert (await ask(build()))[0] == "Hi"


@read_by_us
async def test_a_web_page_in_place_of_a_stream_points_at_the_base_url(server, build):
    server.stream(b"<html>Welcome</html>", headers={"content-type": "text/html"})
    _, error = await failure(build())
    assert (error.kind, "check BASE_URL" in str(error)) == ("rejected", True)


@read_by_us
async def test_a_redirect_is_not_followed(server, build):
    server.refuse(307, {}, {"location": f"{server.url}/elsewhere"})
    assert ((await failure(build()))[1].kind, len(server.requests)) == ("rejected", 1)


@read_by_us
async def test_options_add_to_the_request_and_none_removes_a_field(server, vendor, build):
    options = {"body": {"temperature": 0, "model": None}, "headers": {"Api-Key": KEY}, "query": {"v": "1"}}
    server.refuse(400, {"error": f"{KEY} is wrong"})
    _, error = await failure(build(options=options))
    (request,) = server.requests
    assert (request.body["temperature"], "model" in request.body) == (0, False)
    assert (request.headers["api-key"], request.path[-4:]) == (KEY, "?v=1")
    assert not {"authorization", "x-api-key"} & set(request.headers)
    assert KEY not in str(error)


@read_by_us
async def test_an_authorization_header_of_the_sites_own_is_sent_alone(server, vendor, build):
    server.stream(vendor.start, vendor.end)
    await ask(build(options={"headers": {"authorization": "Basic abc"}}))
    assert server.requests[0].headers["authorization"] == "Basic abc"


@read_by_us
async def test_the_environments_proxy_is_used_unless_the_host_is_exempt(server, vendor, build, monkeypatch):
    for name in ("HTTP_PROXY", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    for exempt in ("", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", exempt)
        server.stream(vendor.start, vendor.end)
        await ask(build())
    assert [request.path.startswith(server.url) for request in server.requests] == [True, False]


@read_by_us
async def test_a_base_url_keeps_its_path_query_and_password(server, vendor, build):
    server.stream(vendor.start, vendor.end)
    await ask(build(base_url=server.url.replace("//", "//ana:p%40ss@") + "/a%20b/?api-version=1"))
    (request,) = server.requests
    assert (request.path[:7], request.path[-14:]) == ("/a%20b/", "?api-version=1")
    assert request.headers["authorization"] == "Basic YW5hOnBAc3M="


async def test_the_organisation_and_project_go_only_to_the_vendors_address(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    for base_url in (None, server.url):
        server.stream(OPENAI.start, OPENAI.end)
        await ask(connect("openai", base_url=base_url, api_key=KEY))
    sent = [
        [each.headers.get(f"openai-{name}") for name in ("organization", "project")]
        for each in server.requests
    ]
    assert sent == [["org-1", "proj-1"], [None, None]]
