from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from masheev_django.models import Inbox
from masheev_django.tools import registry


@pytest.fixture
def inbox(db):
    return Inbox.objects.get(slug="default")


@pytest.fixture
def staff(django_user_model):
    staff = django_user_model.objects.create_user("support", is_staff=True)
    staff.user_permissions.add(Permission.objects.get(codename="decide_approval"))
    return staff


@pytest.fixture
def own_tools():
    """Tools that the test declares are forgotten afterwards."""
    with registry.isolated():
        yield


@pytest.fixture
def pass_time(monkeypatch):
    def pass_time(**amount):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**amount))

    return pass_time
