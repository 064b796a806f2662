import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from masheev_django import Chat
from masheev_django.models import Approval, Inbox
from masheev_django.testing import call, scripted_model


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
