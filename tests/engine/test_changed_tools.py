"""A deploy changes a tool while a call to it waits."""

import importlib
import runpy
import sys
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.contrib.auth.forms import PasswordResetForm
from django.contrib.auth.models import Permission
from django.utils import translation
from django.utils.translation import gettext

from masheev_django import Chat, MasheevError, engine, tool, view_tool
from masheev_django.models import Approval, ToolCall
from masheev_django.protocol.client_frames import Decision
from masheev_django.testing import call, scripted_model
from masheev_django.tools import fingerprint, registry
from tests.api.client import PICK, Caller, ok

pytestmark = pytest.mark.django_db

SOURCE = '''
from masheev_django import tool

UNIT = 1
GREETING = "Hello"

def pay(cents):
    paid.append(cents * UNIT)

@tool(needs_approval=approver, confirm="Refund {amount} cents?", timeout=5)
def refund(amount: int, wipe: bool = False):
    """Refund an amount in cents."""
    pay(amount)
'''
URLS = """
from django.urls import path
from django.views import View

def pay(request, cents):
    return {amount}

class Pay(View):
    def post(self, request, cents):
        return pay(request, cents)

urlpatterns = [path("pay/<int:cents>/", {view}, name="pay")]
"""
CHANGES = [
    ("cents?", "dollars?"),
    ("in cents", "in dollars"),
    ("= False", "= True"),
    ("amount: int", "amount: int, everything: bool = True"),
    ("amount: int", "amount: list[int]"),
    ("pay(amount)", "pay(amount * 100)"),
    ("cents * UNIT", "cents * UNIT * 100"),
    ("UNIT = 1", "UNIT = 100"),
    ('needs_approval=approver, confirm="Refund {amount} cents?"', "needs_approval=False"),
]
HARMLESS = [
    ("", ""),
    ("    pay(amount)", "    # Pays.\n    pay(\n        amount,\n    )"),
    ("an amount in", "an amount\n    in"),
    ("def pay(cents):", 'def other(): ...\n\ndef pay(cents):\n    """Pays."""'),
    ("Hello", "Goodbye"),
    ("timeout=5", "timeout=50, idempotent=True"),
]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def deployed(tmp_path, paid):
    @contextmanager
    def deployed(old="", new="", approver="staff"):
        assert old in SOURCE
        (path := tmp_path / f"tools_{len(list(tmp_path.iterdir()))}.py").write_text(SOURCE.replace(old, new))
        with registry.isolated(empty=True):
            runpy.run_path(str(path), {"paid": paid, "approver": approver})
            path.write_text("")  # as the next deploy may, before this process has stopped
            yield

    return deployed


@pytest.mark.parametrize("approver", ["visitor", "staff"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_tool_does_not_run_and_everyone_is_told(user, staff, deployed, paid, approver, change):
    with scripted_model(call("refund", amount=500), "I must ask again.") as model:
        with deployed(approver=approver):
            (chat := Chat(user=user)).send("refund")
        with deployed(*change, approver=approver):
            turn = chat.approve(by=staff if approver == "staff" else None)
    assert (paid, turn.tools[0].state) == ([], "cancelled")
    assert "nothing was done" in model.results[0] and "has changed" in model.results[0]
    assert Approval.objects.values_list("outcome", "voided").get() == ("cancelled", "changed")


@pytest.mark.parametrize("change", HARMLESS)
def test_a_deploy_that_leaves_the_tool_alone_keeps_its_approvals(user, staff, deployed, paid, change):
    with scripted_model(call("refund", amount=500), "Refunded."):
        with deployed():
            (chat := Chat(user=user)).send("refund")
        with deployed(*change):
            chat.approve(by=staff)
    assert paid == [500]


PAY = "def pay(amount: int, unit: int = 1):\n    paid.append(amount * unit)\n"
REFUND = "def refund(amount: int):\n    paid.append(amount * UNIT)\nDECLARE(refund)"
FACTORY = """
def make(unit, name="refund"):
    def other(): return OTHER
    def refund(amount: int):
        paid.append(amount * unit)
"""
BILLING = """
class Billing:
    unit = 1
    def __init__(self, scale=1): self.scale = scale
    def pay(self, amount): paid.append(amount * self.unit * self.scale * {})
    def refund(self, amount: int): self.pay(amount)
"""
# In each, VALUE decides what is paid and OTHER does not.
WAYS_TO_SET_A_UNIT = {
    "if": "if True:\n    UNIT = VALUE\n    other = OTHER\n" + REFUND,
    "condition": "if VALUE == 1:\n    UNIT = 1\nelse:\n    UNIT = 100\n" + REFUND,
    "try": "try:\n    from os import UNIT\nexcept ImportError:\n    UNIT = VALUE\n" + REFUND,
    "match": "match VALUE:\n    case UNIT:\n        other = OTHER\n" + REFUND,
    "import": "from units import n_VALUE as UNIT, n_OTHER\n" + REFUND,
    "update": "RATES = {}\nRATES.update(unit=VALUE)\nUNIT = RATES['unit']\n" + REFUND,
    "global": "def use(unit):\n    global UNIT\n    UNIT = unit\nuse(VALUE)\n" + REFUND,
    "factory": FACTORY + "    tool(name=name, OPTIONS)(refund)\nmake(VALUE)\nmake(OTHER, 'other')",
    "decorator": FACTORY.replace("    def refund", "    @tool(OPTIONS)\n    def refund") + "make(VALUE)",
    "returned": FACTORY + "    return refund\nmade = make(VALUE)\nDECLARE(made)",
    "loop": FACTORY + "    return refund\nfor unit in [VALUE]:\n    DECLARE(make(unit))",
    "method": BILLING.format("VALUE") + "DECLARE(Billing().refund)",
    "instance": BILLING.format(1) + "DECLARE(Billing(VALUE).refund)",
    "subclass": BILLING.format(1) + "class Sub(Billing):\n    unit = VALUE\nDECLARE(Sub().refund)",
    "partial": PAY
    + "DECLARE(partial(pay, unit=VALUE))\ntool(name='other', OPTIONS)(partial(pay, unit=OTHER))",
}


@pytest.mark.parametrize("way", WAYS_TO_SET_A_UNIT)
def test_a_tool_changes_with_its_unit_however_its_file_sets_that(tmp_path, monkeypatch, way):
    monkeypatch.setitem(sys.modules, "units", SimpleNamespace(n_1=1, n_2=2, n_100=100))

    def of(value, other):
        source = "# A comment.\n" * other + "unrelated = OTHER\n" + WAYS_TO_SET_A_UNIT[way]
        for word, text in {
            "DECLARE": "tool(name='refund', OPTIONS)",
            "OPTIONS": "description='Refund.', timeout=OTHER",
            "VALUE": str(value),
            "OTHER": str(other),
        }.items():
            source = source.replace(word, text)
        (path := tmp_path / f"tools_{value}_{other}.py").write_text(source)
        with registry.isolated(empty=True):
            runpy.run_path(str(path), {"tool": tool, "partial": partial})
            return fingerprint(registry.get("refund"))

    assert of(1, 1) == of(1, 2) != of(100, 2)


def test_the_model_can_ask_again_for_the_tool_as_it_is_now(user, deployed, paid):
    with scripted_model(call("refund", amount=500), call("refund", amount=5), "Refunded."):
        with deployed(approver=True):
            (chat := Chat(user=user)).send("refund")
        with deployed("cents?", "dollars?", approver=True):
            assert chat.approve().pending_approval.sentence == "Refund 5 dollars?"
            chat.approve()
    assert paid == [5]


def test_a_new_approval_permission_applies_to_requests_that_wait(user, staff, deployed, paid):
    with scripted_model(call("refund", amount=500), "Refunded."):
        with deployed():
            (chat := Chat(user=user)).send("refund")
        with deployed("timeout=5", 'approval_permission="auth.change_group"'):
            with pytest.raises(MasheevError, match="change_group"):
                chat.approve(by=staff)
            staff.user_permissions.add(Permission.objects.get(codename="change_group"))
            chat.approve(by=staff)
    assert paid == [500]


@pytest.mark.parametrize("loss", ["permission", "active", "account"])
def test_an_approval_lapses_with_its_deciders_right_to_give_it(user, staff, inbox, deployed, paid, loss):
    with deployed(), scripted_model(call("refund", amount=500), "Sorry.") as model:
        (chat := Chat(user=user)).send("refund")
        inbox.tools.create(name="refund", approval="visitor")  # which holds the call after staff's decision
        assert chat.approve(by=staff).pending_approval.approver == "visitor"
        if loss == "permission":
            staff.user_permissions.clear()
        elif loss == "active":
            type(staff).objects.filter(pk=staff.pk).update(is_active=False)
        else:
            staff.delete()
        chat.approve()
    assert paid == [] and "may no longer" in model.results[0]


@pytest.mark.parametrize(("option", "expected"), [("idempotent=True", [500]), ("timeout=5", [])])
def test_a_lost_call_runs_again_only_if_its_tool_is_still_idempotent(user, deployed, paid, option, expected):
    with scripted_model(call("refund", amount=500), "OK."):
        with deployed("timeout=5", "idempotent=True", approver=True):
            (chat := Chat(user=user)).send("refund")
        ToolCall.objects.update(attempts=1, idempotent=True)  # as recovery leaves it
        with deployed("timeout=5", option, approver=True):
            state = chat.approve().tools[0].state
    assert (paid, state) == (expected, "succeeded" if expected else "unknown")


def test_signing_in_again_in_another_language_keeps_an_approval(user, own_tools):
    tool(needs_approval=True, confirm=lambda ctx: gettext("Yes"), name="agree", description="Agree.")(
        lambda: "agreed"
    )
    before = Caller(user).open(language="de")
    with scripted_model(call("agree"), "Agreed."):
        turn = before.say("agree")
        assert turn["pendingApproval"]["sentence"] == "Ja"
        before.client.logout()
        done = ok(Caller(user).open(language="fr").joining(before).decide(turn))
    assert done["tools"][0]["state"] == "succeeded"


def test_a_view_tool_is_the_same_in_every_language_but_not_at_another_url():
    def of(url_name, language):
        with registry.isolated(empty=True), translation.override(language):
            options = {"name": "form", "description": "Send it.", "urlconf": "tests.tools.store.urls"}
            view_tool(url_name, method="POST", params=PasswordResetForm, **options)
            return str(registry.get("form").parameters), fingerprint(registry.get("form"))

    german, french, elsewhere = of("local", "de"), of("local", "fr"), of("contact", "de")
    assert german[0] != french[0]
    assert german[1] == french[1] != elsewhere[1]


@pytest.mark.parametrize("view", ["pay", "Pay.as_view()"])
def test_a_view_tool_changes_with_its_views_code(tmp_path, monkeypatch, view):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for index, amount in enumerate(["cents", "cents  # as before", "cents * 100"]):
        name = f"urls_{len(view)}_{index}"
        (tmp_path / f"{name}.py").write_text(URLS.format(view=view, amount=amount))
        importlib.invalidate_caches()
        with registry.isolated(empty=True):
            view_tool("pay", method="POST", name="pay", description="Pay.", urlconf=name)
            found.append(fingerprint(registry.get("pay")))
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(("description", "runs"), [(PICK["description"], True), ("Pick and pay.", False)])
def test_a_page_that_reloads_with_a_changed_tool_is_not_handed_the_call(user, description, runs):
    before = Caller(user).open(tools=[PICK | {"needsApproval": True}])
    with scripted_model(call("pick"), "Sorry."):
        turn = before.say("pick")
        after = Caller(user).open(tools=[PICK | {"description": description}]).joining(before)
        turn = ok(after.decide(turn))
    assert turn["tools"][0]["state"] == ("running" if runs else "cancelled")


def test_a_client_tool_that_changes_between_approval_and_delivery_is_not_handed_the_call(user):
    page = Caller(user).open(tools=[PICK | {"needsApproval": True}])
    with scripted_model(call("pick"), "Sorry."):
        asked = page.say("pick")["pendingApproval"]
        decision = Decision(approval_id=asked["approvalId"], approved=True)
        session = engine.authenticate(page.token)
        engine.run_command(engine.decide_as_visitor, session, UUID(page.conversation_id), decision)
        assert ToolCall.objects.get().state == "offered"
        ok(page.request("put", "sessions/current/tools/", {"tools": [PICK | {"description": "Pay."}]}))
        assert ok(page.get("turn/"))["tools"][0]["state"] == "cancelled"
