"""The README's steps, on the wheel, in an environment that holds nothing else."""

import re

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support import Gate, call, say, wait_until
from tests.support.visitor import Visitor
from tests.support.widget import Widget
from tests.vendors.openai import OpenAI

from .project import ASGI, ORDER_TOOLS, SETTINGS, TAG, URLS, Project

pytestmark = [pytest.mark.venv, pytest.mark.timeout(400)]

SILENT = "System check identified no issues (0 silenced).\n"
SUNDAY = call("opening_hours", day="2027-01-03")
BOOKING_TOOL = '''
@tool(public=True, needs_approval=True)
def book(day: date) -> str:
    """Book a visit."""
    return "Booked"
'''
MAKE_AN_ORDER = """
from shop.models import Member
Member.objects.create(email="manager@example.com", is_superuser=True)
customer = Member(email="customer@example.com")
customer.set_password("password")
customer.save()
customer.orders.create(pk=7)
"""
APPROVE = """
from masheev_django import decide_approval
from masheev_django.models import Approval
from shop.models import Member, Order
decide_approval(Approval.objects.get(), by=Member.objects.get(is_superuser=True), approved=True)
print("refunded", Order.objects.get().refunded)
"""


def test_installing_takes_at_most_ten_lines():
    lines = "".join([SETTINGS, URLS, ASGI, TAG]).splitlines()
    assert len([line for line in lines if line and not line.startswith("#")]) <= 10


def test_a_fresh_project_chats_reloads_and_stops(installed, tmp_path, model, page):
    project = Project.fresh(tmp_path, installed()).follow_readme()
    assert project.manage("check") == SILENT
    project.use(model).manage("migrate")
    sockets = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda _: sockets.append(socket)))

    with project:
        model.script(SUNDAY, "We are closed.")
        page.goto(project.url)
        widget = Widget(page).open()
        widget.say("Do you open on Sunday?")
        expect(widget.answers.last).to_have_text("We are closed.")
        assert model.results == ["Closed"]

        gate = Gate(after=1)
        model.script(say("Let me look.", gate=gate), SUNDAY, "Only for lunch.")
        widget.say("Are you sure?")
        expect(widget.answers.last).to_have_text("Let")
        assert sockets
        project.replace("shop/assistant_tools.py", '"Closed"', '"12:00 to 14:00"')
        expect(widget.answers.last).to_have_text("Only for lunch.", timeout=90_000)
        assert model.results[-1] == "12:00 to 14:00"

        project.stop()
        wait_until(lambda: not project.takes_connections())
        assert "Traceback" not in project.log
        assert "with_masheev" not in project.log


def test_the_readmes_settings_complete_a_call_and_an_approval_under_openais_rules(installed, tmp_path, page):
    project = Project.fresh(tmp_path, installed()).follow_readme()
    project.add(BOOKING_TOOL, to="shop/assistant_tools.py")
    with OpenAI() as openai:
        project.env |= {"OPENAI_BASE_URL": openai.url, "OPENAI_API_KEY": openai.key}
        project.manage("migrate")
        with project:
            openai.script(SUNDAY, call("book", day="2027-01-04"), "Sunday is closed, so I booked Monday.")
            page.goto(project.url)
            widget = Widget(page).open()
            widget.say("Book me in for Sunday, or else Monday")
            widget.button("Approve").click()
            expect(widget.answers.last).to_have_text("Sunday is closed, so I booked Monday.")
    sent = openai.requests[-1]["input"]
    assert [item["output"] for item in sent if "output" in item] == ["Closed", "Booked"]
    assert len([item for item in sent if item.get("encrypted_content")]) == 2
    # At an address that is not OpenAI's own, chat completions are tried first.
    assert all("messages" in refusal.body for refusal in openai.refusals)


def test_the_lowest_versions_run_a_tool_over_the_socket_and_http(installed, tmp_path, model):
    project = Project.fresh(tmp_path, installed("lowest-direct")).follow_readme().use(model)
    assert project.manage("--version") == "5.2\n"
    project.manage("migrate")
    with project:
        model.script(SUNDAY, "We are closed.", SUNDAY, "Still closed.")
        visitor = Visitor(project.url).open()
        with visitor.socket() as socket:
            socket.send("message", content="Do you open on Sunday?")
            assert socket.until("turn")["content"] == "We are closed."
        assert visitor.say("And next Sunday?")["content"] == "Still closed."
        assert model.results == ["Closed"]


@pytest.mark.parametrize("interface", ["wsgi", "asgi"])
def test_an_older_project_reads_and_refunds_an_order(installed, tmp_path, model, page, interface):
    project = Project.older(tmp_path, installed()).follow_readme(
        without=ASGI if interface == "wsgi" else None
    )
    project.use(model).add(ORDER_TOOLS, to="shop/assistant_tools.py")
    if interface == "wsgi":
        project.replace("mysite/settings.py", '"daphne", ', "")
        project.replace("mysite/settings.py", 'ASGI_APPLICATION = "mysite.asgi.application"', "")
    assert project.manage("check") == SILENT
    assert "Migrations for 'masheev'" not in project.manage("makemigrations", "shop", "masheev")
    project.manage("migrate")
    project.manage("collectstatic", "--no-input")
    project.manage("shell", "--command", MAKE_AN_ORDER)

    with project:
        page.goto(f"{project.url}/shop/")
        page.get_by_label("Email").fill("customer@example.com")
        page.get_by_label("Password").fill("password")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("script")).to_have_attribute(
            "src", re.compile(r"^/shop/static/.*widget\.\w+\.js$")
        )

        model.script(call("get_order", pk=7), call("refund", order_id=7, amount="12.50"), "It is refunded.")
        widget = Widget(page).open()
        widget.say("Refund order 7")
        expect(widget.approvals).to_be_visible()
        assert model.results == ['{"id":7,"refunded":"0.00"}']
        assert "refunded 12.50" in project.manage("shell", "--command", APPROVE)
        expect(widget.answers.last).to_have_text("It is refunded.")

        if interface == "asgi":
            assert "WebSocket CONNECT /shop/masheev/socket/" in project.log
            with connect(f"ws://127.0.0.1:{project.port}/shop/news/", proxy=None) as own_socket:
                assert own_socket.recv(30) == "The site's own news"
        assert "Traceback" not in project.log
