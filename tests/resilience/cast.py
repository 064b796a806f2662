"""The model, tools and tabs that act in a `Simulation`. Each message is the plan of its turn."""

import json
from contextlib import ExitStack
from datetime import timedelta
from unittest.mock import patch

from django.utils import timezone

from benchmarks.chaos.ledger import STAFF_ABOVE, Deed
from benchmarks.chaos.plans import PAGE_TOOLS
from masheev_django import ToolContext, tool
from masheev_django.conf import ModelConfig
from masheev_django.engine.base.hub import hub
from masheev_django.engine.base.threads import arun_db
from masheev_django.engine.completion import provider_pool
from masheev_django.engine.delivery.feed import follow_conversation
from masheev_django.engine.flows import messages, sessions
from masheev_django.engine.state import outcomes
from masheev_django.models import Session, ToolCall
from masheev_django.providers import Provider, Reply
from masheev_django.testing import call
from masheev_django.tools import Visit, registry

from .simulation import interruptible

APPROVERS = {"notify": "visitor", "page_confirmed": "visitor", "credit": "staff"}
TOOL_NAMES = ["refund", "page", "act", "look_up", *APPROVERS, "refund"]
_REFUND = 60


class Cast(Provider):
    def __init__(self, world):
        super().__init__(ModelConfig(provider="planned", retries=0))
        self.deeds, self.faults = [], []
        world.enter_context(patch.object(provider_pool, "test_providers", [self]))
        world.enter_context(registry.isolated(empty=True))
        self._declare("act")
        self._declare("look_up", idempotent=True, read_only=True)
        self._declare("notify", needs_approval=True)
        self._declare("credit", needs_approval="staff")
        self._declare("refund", _REFUND, needs_approval=self._staff_above_a_total)

        self.stranger, _ = _open_session()
        first, token = _open_session()
        second, third = (_open_session(token)[0] for _ in range(2))
        Session.objects.update(expires_at=timezone.now() + timedelta(days=1000))
        shared, apart = (messages.start_conversation(first).conversation_id for _ in range(2))
        places = [(first, shared), (second, shared), (third, apart)]
        self.tabs = [world.enter_context(Tab(*place, self.deeds)) for place in places]

    def _declare(self, name, amount=0, **options):
        def run(ctx: ToolContext, op: str) -> str:
            self.deeds.append(Deed(name, ctx.call_id, op, _order(op), amount))
            interruptible()
            return "done"

        tool(name=name, description=name, public=True, **options)(run)

    def _staff_above_a_total(self, ctx, op):
        total = _REFUND + sum(deed.amount for deed in self.deeds if deed.order == _order(op))
        interruptible()
        return "staff" if total > STAFF_ABOVE else False

    async def stream(self, request, on_text):
        history = request.history
        on_text("Well")
        await arun_db(self._check, [past for entry in history for past in entry.calls])
        last = max(index for index, entry in enumerate(history) if entry.role == "user")
        if history[last].from_site:
            return Reply()
        key, rounds = json.loads(history[last].text)
        done = sum(bool(entry.calls) for entry in history[last:])
        names = rounds[done] if done < len(rounds) else []
        return Reply([call(name, op=f"{key}.{done}.{index}") for index, name in enumerate(names)])

    def _check(self, past_calls):
        """Rule 7: every call has one result, and only one that really awaits staff may say so."""
        if len({past.id for past in past_calls}) != len(past_calls):
            self.faults.append(f"a call id is repeated: {past_calls}")
        detached = [each.arguments for each in ToolCall.objects.filter(detached=True)]
        for past in past_calls:
            if not past.result or (past.result == outcomes.AWAITING_STAFF and past.arguments not in detached):
                self.faults.append(f"no result: {past}")


def _order(op):
    """The nth messages of both conversations refund the same order."""
    return op.split(".")[0].split("-")[1]


def _open_session(previous_token=None):
    caller = sessions.Caller(Visit())
    inbox = sessions.find_inbox("default")
    return sessions.open_session(inbox, caller, tools=PAGE_TOOLS, previous_token=previous_token)


class Tab(ExitStack):
    def __init__(self, session, conversation_id, deeds):
        super().__init__()
        self.session, self.conversation_id = session, conversation_id
        self.numbers, self.invoked = [], []
        self._deeds = deeds
        self._feed = None

    async def read(self, connection):
        if connection == "reloaded":
            self.numbers = []
        if connection == "lossy":
            for listener in hub.listeners(self.conversation_id):
                listener.commits.clear()
        elif connection != "kept" or not self._feed:
            self.close()
            self._feed = self.enter_context(
                follow_conversation(self.session, self.conversation_id, len(self.numbers))
            )
        while self._feed and (frames := await self._feed.poll()):
            self.numbers += [frame["seq"] for frame in frames if "seq" in frame]
            for frame in frames:
                if frame["type"] == "action:invoke" and frame["invocationId"] not in self.invoked:
                    self.invoked.append(frame["invocationId"])
                    self._deeds.append(Deed(frame["toolName"], frame["invocationId"], frame["args"]["op"]))
