"""The compiled statements read and write what the ORM does."""

import pytest
from django.contrib.auth import get_user_model
from django.db import models

from masheev_django import Chat
from masheev_django.engine.base import compiled_sql
from masheev_django.models import Approval, Conversation, Message, Session, ToolCall, Turn
from masheev_django.testing import call, scripted_model

pytestmark = pytest.mark.django_db


@pytest.fixture
def chat(user):
    chat = Chat(user=user, context={"tenant": "nörth", "ratio": 0.5, "nothing": None})
    with scripted_model(call("send_note", to="😀"), "Sent.", call("send_note", to="Ada")):
        chat.send("One")
        chat.approve()
        chat.send("Two")
    return chat


def columns(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


@pytest.mark.parametrize("model", [Approval, Conversation, Message, Session, ToolCall, Turn])
def test_rows_are_read_and_written_as_by_the_orm(chat, model):
    stored = list(map(columns, model.objects.order_by("pk")))
    assert stored
    rows = compiled_sql.select(model, order=("pk",))
    assert list(map(columns, rows)) == stored
    for row in rows:
        compiled_sql.update(model, row.pk, columns(row))
    assert list(map(columns, model.objects.order_by("pk"))) == stored


def test_a_user_model_whose_base_manager_filters_can_chat(user, monkeypatch):
    class Active(models.Manager):
        def get_queryset(self):
            return super().get_queryset().filter(is_active=True)

    manager = Active()
    manager.model = get_user_model()
    monkeypatch.setitem(vars(get_user_model()._meta), "base_manager", manager)
    with scripted_model(call("echo", text="a"), "Done."):
        assert Chat(user=user).send("Hello").tools[0].state == "succeeded"
