import pytest
from django.conf import settings
from django.contrib.auth.models import Permission
from django.test import Client

from masheev_django import Chat
from masheev_django.models import Approval, Inbox
from masheev_django.testing import call, scripted_model

from . import custom_site


@pytest.fixture
def inbox(db):
    return Inbox.objects.get(slug="default")


@pytest.fixture
def staff(django_user_model):
    """A signed-in member of staff with just these permissions. The account is the client's `user`."""

    def staff(*codenames, name=None):
        name = name or f"staff{django_user_model.objects.count()}"
        client = Client()
        client.user = django_user_model.objects.create_user(name, password="password", is_staff=True)
        client.user.user_permissions.set(Permission.objects.get(codename=codename) for codename in codenames)
        client.force_login(client.user)
        return client

    return staff


@pytest.fixture
def talk(user):
    """Has the customer say one thing, which the model answers with these steps."""

    def talk(text="Hello", *steps, inbox="default", user=user, **options):
        chat = Chat(inbox, user, **options)
        with scripted_model(*(steps or ["Hi."])) as chat.model:
            chat.send(text)
        return chat

    return talk


@pytest.fixture
def ask_staff(talk):
    def ask_staff(amount=5, **options):
        chat = talk("A credit, please", call("grant_credit", amount=amount), **options)
        return Approval.objects.get(conversation=chat.conversation_id)

    return ask_staff


@pytest.fixture
def atomic_requests():
    return True


@pytest.fixture
def site(serve, atomic_requests):
    """A custom admin site, under a strict policy and `ATOMIC_REQUESTS`."""
    return serve(
        ROOT_URLCONF=custom_site.__name__,
        MIDDLEWARE=[f"{custom_site.__name__}.strict_policy", *settings.MIDDLEWARE],
        DATABASES={"default": {"ATOMIC_REQUESTS": atomic_requests}},
    )


@pytest.fixture
def sign_in(site, new_page, staff):
    """Opens the page of an operator who is no superuser. A breach of the policy fails the test."""
    breaches = []

    def sign_in(name, **options):
        rights = ("change_inbox", "decide_approval", "reply_conversation", "delete_conversation")
        page = new_page(**options)
        page.on("console", lambda line: "Content Security Policy" in line.text and breaches.append(line.text))
        page.goto(site.login_url(staff(*rights, "add_apikey", "change_apikey", name=name).user))
        page.goto(f"{site.url}/desk/")
        return page

    yield sign_in
    assert not breaches
