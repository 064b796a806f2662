"""django-allauth's account pages, and an API on django-ninja, in one project."""

from functools import partial

import pytest

from tests.support import call

from .site import press, send_json

pytestmark = [pytest.mark.venv, pytest.mark.timeout(600)]

GLUE = """
view_tool("account_email", method="POST", name="add_email", description="Add an email address.")
view_tool(
    "account_email", method="POST", name="remove_email", description="Remove one.", button="action_remove"
)
view_tool("api:rename", method="PATCH", name="rename")
"""
PASSWORD_GLUE = 'view_tool("account_change_password", method="POST", description="Change the password.")'
SETTINGS = """
INSTALLED_APPS += ["allauth", "allauth.account"]
MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
ACCOUNT_RATE_LIMITS = False
"""
URLS = '''
from ninja import NinjaAPI, PatchDict, Schema
from ninja.security import django_auth

api = NinjaAPI(auth=django_auth, urls_namespace="api")

class Name(Schema):
    first_name: str
    last_name: str

@api.get("/me", response=Name)
def me(request):
    return request.user

@api.patch("/me", response=Name)
def rename(request, name: PatchDict[Name]):
    """Change the visitor's name."""
    for field, value in name.items():
        setattr(request.user, field, value)
    request.user.save()
    return request.user

urlpatterns += [path("accounts/", include("allauth.urls")), path("api/", api.urls)]
'''
ROWS = """
from django.contrib.auth.models import User
user = User.objects.create_user("ada", "ada@example.com", "password", first_name="Ada", last_name="Byron")
user.emailaddress_set.create(email=user.email, primary=True, verified=True)
"""


def test_a_user_manages_their_account_but_not_their_password(site):
    site.create(SETTINGS, URLS)
    site.install(GLUE, ROWS)
    hand, chat = sign_in(site), sign_in(site)
    hand.on("dialog", lambda dialog: dialog.accept())

    def add():
        hand.goto("/accounts/email/")
        hand.fill("[type=email]", "work@example.com")
        press(hand, "Add Email")

    def remove():
        hand.get_by_label("work@example.com").check()
        press(hand, "Remove")

    result, _ = site.both_ways(add, chat, call("add_email", email="work@example.com"))
    assert "work@example.com" in result["response"]
    assert "work@example.com" in site.ask(chat, call("remove_email", email="home@example.com"))
    site.both_ways(remove, chat, call("remove_email", email="work@example.com"))

    by_hand = partial(send_json, hand, "PATCH", "/api/me", {"last_name": "Lovelace"})
    result, card = site.both_ways(by_hand, chat, call("rename", last_name="Lovelace"))
    assert result == {"first_name": "Ada", "last_name": "Lovelace"}
    assert card == "Rename. Last name: “Byron” → “Lovelace”"

    assert "Offered: 1," in site.manage("masheev_tools")  # a guest gets only the README's tool
    site.add(PASSWORD_GLUE, to="shop/assistant_tools.py")
    assert "'oldpassword' is a password" in site.manage("check", succeeds=False)


def sign_in(site):
    page = site.browser("/accounts/login/?next=/front/")
    page.fill("[name=login]", "ada")
    page.fill("[name=password]", "password")
    press(page, "Sign In")
    return page
