"""One consultant works for both tenants, so nothing but the tenant keeps their data apart."""

import pytest
from playwright.sync_api import expect

from tests.support import call, calls
from tests.support.site_server import sqlite_at
from tests.support.visitor import Socket, Visitor
from tests.support.widget import Widget

SEED = """
consultant, clerk = (User.objects.create_user(name, password="password") for name in ["consultant", "clerk"])
Invoice(pk=1, tenant="north", owner=consultant, title="Timber").save()
Invoice(pk=2, tenant="south", owner=consultant, title="Lemons").save()
Invoice(pk=3, tenant="north", owner=clerk, title="Stamps").save()
Inbox.objects.update(allowed_origins=["http://app.localhost:{port}"], sign_in_required=True)
"""


@pytest.fixture(scope="module")
def running_site(make_server, tmp_path_factory):
    database = sqlite_at(tmp_path_factory.mktemp("tenants") / "db.sqlite3")
    site = make_server(base="tests.hosts.tenants.settings", DATABASES=database)
    site.manage("migrate", "--run-syncdb")
    site.manage("shell", "--command", SEED.format(port=site.port))
    with site:
        yield site


@pytest.fixture
def site(running_site, watch):
    return watch(running_site)


def origin(site, name):
    return f"http://{name}.localhost:{site.port}"


def arrive(site, tenant):
    visitor = Visitor(site.url)
    visitor.http.headers.update(Host=f"{tenant}.localhost:{site.port}", Origin=origin(site, "app"))
    return visitor


def access_token(site):
    login = {"username": "consultant", "password": "password"}
    return Visitor(site.url).http.post(f"{site.url}/token/", json=login, timeout=30).json()["access"]


def consultant_at(site, tenant):
    return arrive(site, tenant).open(headers={"Authorization": f"Bearer {access_token(site)}"})


def titles_in(results):
    return [[title for title in ("Timber", "Lemons", "Stamps") if title in result] for result in results]


@pytest.mark.parametrize(("tenant", "title"), [("north", "Timber"), ("south", "Lemons")])
def test_sync_and_async_tools_run_inside_the_hosts_tenant(site, model, tenant, title):
    model.script(calls(call("list_invoices"), call("latest_invoice")))

    consultant_at(site, tenant).say("my invoices?")

    assert titles_in(model.results) == [[title], [title]]
    assert f"You work for {tenant}." in model.requests[-1]["messages"][0]["content"]


def test_a_view_tool_reaches_no_other_tenants_or_users_invoice(site, model):
    model.script(calls(*(call("get_invoice", pk=pk) for pk in (1, 2, 3))))

    turn = consultant_at(site, "north").say("show invoices 1 to 3")

    assert titles_in(model.results) == [["Timber"], [], []]
    assert [tool["state"] for tool in turn["tools"]] == ["succeeded", "failed", "failed"]


def test_a_conversation_stays_with_its_tenant(site, model):
    north, south = consultant_at(site, "north"), consultant_at(site, "south")
    conversation = north.say("hello")["conversationId"]

    assert conversation in consultant_at(site, "north").get("conversations/").text
    assert conversation not in south.get("conversations/").text
    for path in ("", "events/", "turn/"):
        assert south.get(f"conversations/{conversation}/{path}").status_code == 404
    assert south.post(f"conversations/{conversation}/messages/", {"content": "hi"}).status_code == 404
    with Socket(f"ws://127.0.0.1:{site.port}/masheev/socket/", origin(site, "app")) as socket:
        socket.send("hello", token=south.token, conversationId=conversation)
        socket.until("error")
        assert len(socket.frames) == 1


def test_a_session_needs_a_valid_jwt_and_a_listed_origin(site):
    def status(**headers):
        return arrive(site, "north").request("POST", "sessions/", {"inboxId": "default"}, headers).status_code

    bearer = f"Bearer {access_token(site)}"
    assert status(Authorization=bearer) == 201
    assert status() == status(Authorization=bearer[:-4]) == 401
    assert status(Authorization=bearer, Origin=origin(site, "elsewhere")) == 403


def test_the_widget_on_another_origin_keeps_tenants_apart(site, model, page):
    page.add_init_script(f"window.accessToken = {access_token(site)!r}")
    sockets = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda _: sockets.append(socket.url)))

    for tenant, title in [("north", "Timber"), ("south", "Lemons")]:
        model.script(call("list_invoices"), f"You have {title}.")
        page.goto(f"{origin(site, 'app')}/front-end/?api={origin(site, tenant)}")
        chat = Widget(page).open()
        chat.say("my invoices?")

        expect(chat.answers).to_have_text([f"You have {title}."])
        assert titles_in([str(model.requests[-1])]) == [[title]]
        assert sockets[-1] == f"ws://{tenant}.localhost:{site.port}/masheev/socket/"
