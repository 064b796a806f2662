"""Runs the docs' Python. The README's runs in tests/install too, and the clients' pages in tests/clients."""

import re
import sys
import unittest
from inspect import isclass
from types import ModuleType

import pytest
from django.contrib.auth.models import Group
from django.core.checks import run_checks
from django.test import RequestFactory
from django.urls import include, path

from masheev_django import Chat
from masheev_django.conf import config
from masheev_django.knowledge import declared_sources
from masheev_django.models import Inbox
from masheev_django.providers import config_problems
from masheev_django.testing import call_tool
from masheev_django.tools import registry
from tests.shop.conftest import Shop

from .pages import PAGES, blocks

RUN_ELSEWHERE = ["README.md", "docs/api.md", "docs/interop.md", "docs/program-clients.md"]
REFUND_TWICE = """
from django.contrib.auth.models import User
from masheev_django import Chat
from masheev_django.testing import call, scripted_model

chat = Chat(user=User.objects.get(username="customer"))
refund = call("refund_part", order_id=1002, amount="60")
with scripted_model(refund, refund, "Not today."):
    print(chat.send("Refund 60, twice").pending_approval.approver, chat.approve().pending_approval.approver)
    decline_all(User.objects.get(username="support"))
print(*sorted(call.state for call in chat.conversation.calls.all()))
"""


@pytest.fixture
def run_page(db, monkeypatch):
    """Runs a page's blocks, in order, as one module."""

    def run_page(page, after_each=lambda module: None):
        module = ModuleType("documented")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        for number, block in enumerate(blocks(page), 1):
            exec(compile(block, f"{page}, block {number}", "exec"), vars(module))
            after_each(module)
        return module

    with registry.isolated(empty=True), declared_sources.isolated():
        yield run_page


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page not in RUN_ELSEWHERE])
def test_a_pages_code_runs_with_valid_settings_and_passing_tests(run_page, settings, monkeypatch, page):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "a-key")

    def check_settings(module):
        if "MASHEEV" in vars(module):
            settings.MASHEEV = vars(module).pop("MASHEEV")
            assert not [problem for model in config().models.values() for problem in config_problems(model)]

    for name, value in list(vars(run_page(page, check_settings)).items()):
        if name.startswith("test_"):
            value(db=None)
        elif isclass(value) and issubclass(value, unittest.TestCase) and value.__module__ == "documented":
            for test in unittest.defaultTestLoader.loadTestsFromTestCase(value):
                result = unittest.TestResult()
                test(result)
                assert (result.testsRun, result.errors, result.failures) == (1, [], [])


def test_the_function_tools_work(run_page, user):
    run_page("docs/tools.md")
    user.groups.add(Group.objects.create(name="Chess club"))
    assert call_tool("find_clubs", words="chess").data == ["Chess club"]
    assert call_tool("leave_club", club="chess club", user=user).success
    assert call_tool("leave_club", club="chess club", user=user).error == "The visitor is not in that club."
    assert call_tool("show_account", user=user).components["card"]["title"] == "customer"
    assert call_tool("pledge", cause="Lifeboats", amount="5", user=user).data == "Recorded."


def test_the_view_tools_work(run_page, settings, user):
    page = run_page("docs/views-as-tools.md")
    page.urlpatterns += [path("masheev/", include("masheev_django.urls"))]
    settings.ROOT_URLCONF = page.__name__
    faults = [each.msg for each in run_checks() if each.id == "masheev.E003"]
    assert all(
        re.search("no URL is named '(search|catalogue|basket|customer):", each) for each in faults
    )  # Oscar's
    assert call_tool("change_name", pk=str(user.pk), first_name="New", user=user).success
    assert call_tool("show_profile", user=user).data[0]["first_name"] == "New"
    assert call_tool("add_to_cart", product_id=3, quantity=2).data == {"3": 2}


def test_the_custom_provider_answers(run_page, configure):
    run_page("docs/models.md")
    configure(MODELS={"default": {"PROVIDER": "documented.Echo"}})
    assert Chat().send("Hello").content == "Hello"


def test_operators_are_limited_to_their_groups_inboxes(run_page, user):
    page = run_page("docs/admin.md")
    request = RequestFactory().get("/")
    request.user = user
    user.groups.create(name="north")
    north = Inbox.objects.create(slug="north")
    assert list(page.operator_inboxes(request)) == [north]


def test_a_second_refund_passes_the_threshold_and_is_declined(make_server, tmp_path):
    shop = Shop(make_server, tmp_path)
    code = "\n".join([*blocks("docs/approvals.md"), REFUND_TWICE])
    printed = shop.server.manage("shell", "--no-imports", "--command", code)
    assert printed.splitlines() == ["visitor staff", "declined succeeded"]
    assert shop.refunds() == [(1002, 60)]
