import pytest

from masheev_django.models import Inbox
from masheev_django.testing import scripted_model
from tests.api.client import Caller


@pytest.fixture
def sam(django_user_model):
    return django_user_model.objects.create_superuser("sam", "sam@shop.example", "password")


@pytest.fixture
def kim(django_user_model):
    return django_user_model.objects.create_superuser("kim", "kim@shop.example", "password")


@pytest.fixture
def asking(db):
    """Starts a conversation whose visitor has asked for a person."""
    Inbox.objects.update(handoff_allowed=True)

    def start(user=None, **session):
        visitor = Caller(user).open(**session)
        with scripted_model("Hello."):
            visitor.say("My kettle leaks.")
        assert visitor.post("handoff").status_code == 204
        return visitor

    return start
