from contextlib import contextmanager

import pytest
from django.contrib.auth.models import Group, Permission
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy

from masheev_django import Chat, ToolError, tool
from masheev_django.testing import call, call_tool, scripted_model

from .conftest import context, run, stored_session

pytestmark = pytest.mark.django_db


def declare(function, **options):
    tool(function, **{"name": "act", "description": "Act.", "public": True} | options)


def raising(error):
    def act():
        Group.objects.create(name="half done")
        raise error

    return act


def test_a_tool_is_for_signed_in_visitors_unless_public(user):
    declare(lambda ctx: ctx.user.username, public=False)
    assert not call_tool("act").success
    assert call_tool("act", user=user).data == "customer"


def test_every_listed_permission_is_needed(user):
    declare(lambda: "ran", permission=["auth.view_group", "auth.add_group"])
    for codename in ("view_group", "add_group"):
        assert not call_tool("act", user=user).success
        user.user_permissions.add(Permission.objects.get(codename=codename))
    assert call_tool("act", user=user).success


async def refuses(ctx):
    return False


@pytest.mark.parametrize("permission", [refuses, lambda ctx: 1 / 0, lambda ctx: None])
def test_a_permission_function_that_does_not_agree_withholds_the_tool(permission):
    declare(lambda: "ran", permission=permission)
    assert not call_tool("act").success


def test_a_tool_can_start_on_in_every_inbox_or_only_others():
    declare(lambda: "ran", inboxes="*")
    declare(lambda: "ran", name="elsewhere", inboxes="support")
    assert (call_tool("act").success, call_tool("elsewhere").success) == (True, False)


def test_an_async_tool_shares_the_callers_transaction_and_the_visitors_locale():
    async def act():
        return [await Group.objects.acount(), gettext_lazy("Yes"), timezone.get_current_timezone_name()]

    declare(act)
    Group.objects.create(name="staff")
    assert run("act", context(language="de", time_zone="Asia/Tokyo"))["data"] == [1, "Ja", "Asia/Tokyo"]


@pytest.mark.parametrize(
    ("error", "heard"),
    [
        (ToolError(gettext_lazy("Yes")), "Ja"),
        (KeyError("secret"), "The tool failed."),
        (SystemExit("secret"), "The tool failed."),
    ],
)
def test_only_a_tool_errors_text_is_passed_on_and_around_tool_can_roll_back(configure, error, heard):
    configure(AROUND_TOOL=lambda ctx: transaction.atomic())
    declare(raising(error))
    assert run("act", context(language="de")) == {"success": False, "error": heard}
    assert not Group.objects.exists()


def test_a_lazy_result_is_read_inside_around_tool(configure):
    @contextmanager
    def tenant(ctx):
        group = Group.objects.create(name="tenant")
        yield
        group.delete()

    configure(AROUND_TOOL=tenant)
    declare(lambda: Group.objects.values_list("name", flat=True))
    assert call_tool("act").data == ["tenant"]


async def asks_staff(ctx, **arguments):
    return "staff"


@pytest.mark.parametrize(
    ("rule", "approver"), [(True, "visitor"), (lambda ctx: True, "visitor"), (asks_staff, "staff")]
)
def test_an_approval_rule_names_who_decides(user, rule, approver):
    declare(lambda: "ran", needs_approval=rule, confirm=lambda ctx: f"Act for {ctx.user}?")
    with scripted_model(call("act"), "Asked."):
        chat = Chat(user=user)
        chat.send("Go")
    approval = chat.conversation.calls.get().approvals.get()
    assert (approval.approver, approval.sentence) == (approver, "Act for customer?")


@pytest.mark.parametrize("answer", [None, 0, "", "manager"])
def test_an_approval_rule_without_a_clear_answer_fails_the_call(answer):
    declare(lambda: Group.objects.create(name="ran"), needs_approval=lambda ctx: answer)
    with scripted_model(call("act"), "Sorry."):
        assert Chat().send("Go").tools[0].state == "failed"
    assert not Group.objects.exists()


@pytest.mark.parametrize("engine", ["db", "cache", "cached_db"])
def test_session_changes_join_those_made_meanwhile(settings, client, engine):
    settings.SESSION_ENGINE = f"django.contrib.sessions.backends.{engine}"
    session = client.session
    session.update({"cart": {"rug": 1}, "coupon": "A", "theme": "light"})
    session.save()

    def act(ctx):
        ctx.session["cart"]["lamp"] = 1
        del ctx.session["coupon"]
        meanwhile = client.session
        meanwhile.update({"cart": {"rug": 2}, "theme": "dark"})
        meanwhile.save()

    declare(act)
    assert run("act", context(session=client.session))["success"]
    assert dict(client.session.items()) == {"cart": {"rug": 2, "lamp": 1}, "theme": "dark"}


def test_a_session_that_was_flushed_meanwhile_stays_gone():
    def act(ctx):
        ctx.session["cart"] = 1
        SessionStore(ctx.session.session_key).flush()

    declare(act)
    assert run("act", context(session=stored_session(user=1)))["success"]
    assert not Session.objects.exists()
