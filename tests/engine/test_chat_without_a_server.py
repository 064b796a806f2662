import asyncio

import pytest
from asgiref.sync import async_to_sync

from masheev_django import Chat, MasheevError
from masheev_django.models import Approval
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, runs

pytestmark = pytest.mark.django_db


def test_deadlines_pass_with_no_sweeper(user, pass_time):
    with scripted_model(call("pick"), "Nobody picked."):
        turn = Chat(user=user, tools=[PICK]).send("when?")
        pass_time(minutes=2)
        later = Chat(user=user, conversation_id=turn.conversation_id)
        assert async_to_sync(asyncio.wait_for)(later.arefresh(), 20).content == "Nobody picked."


def test_a_chat_lasts_as_long_as_staff_may_take(user, staff, pass_time):
    with scripted_model(call("grant_credit", amount=5), "Granted."):
        chat = Chat(user=user)
        chat.send("credit")
        pass_time(days=2)
        assert chat.approve(by=staff).content == "Granted."


def test_a_chat_that_refuses_a_decision_has_not_made_it(user, staff):
    with scripted_model(call("grant_credit", amount=5), "Granted."):
        request = Chat(user=user).send("credit").pending_approval
        with pytest.raises(MasheevError):
            Chat(user=staff).approve(request, by=staff)
    assert (Approval.objects.get().state, runs()) == ("pending", [])
