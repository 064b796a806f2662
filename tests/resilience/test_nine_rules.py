"""A state machine that interleaves everything that can happen to conversations, across two workers."""

import json
import os
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from masheev_django.engine.base.hub import hub
from masheev_django.engine.flows import approvals, client_calls, messages
from masheev_django.errors import Conflict, Forbidden, NotFound
from masheev_django.models import Approval, Conversation, Event, Message, ToolCall
from masheev_django.protocol.client_frames import ActionResult, Decision, NewMessage

from .cast import APPROVERS, STAFF_ABOVE, TOOL_NAMES, Cast
from .simulation import Simulation

anyone = st.integers(0, 11)
plans = st.lists(st.lists(st.sampled_from(TOOL_NAMES), min_size=1, max_size=3), min_size=1, max_size=2)
some_steps = st.sampled_from([20, 8, 5, 3, 1, 0])


def pick(items, number):
    items = list(items)
    return items[number % len(items)]


class Conversations(RuleBasedStateMachine):
    """One visitor has two tabs on one conversation, and a third on another."""

    def __init__(self):
        super().__init__()
        self.world = Simulation()
        self.world.enter_context(transaction.atomic())
        self.clock = self.world.enter_context(time_machine.travel(timezone.now()))
        self.world.start_worker()
        self.world.start_worker()
        self.cast = Cast(self.world)
        self.staff = User.objects.create_superuser("staff")
        self.sent = defaultdict(list)
        self.approved = set()
        self.settled = {}

    def door(self, number, function, *args):
        return self.world.call(pick(self.world.workers, number), function, *args)

    # Visitors and staff

    @initialize(first=plans, second=plans, steps=some_steps)
    def begin(self, first, second, steps):
        self.send(0, 0, first, steps)
        self.send(2, 1, second, steps)

    @rule(server=anyone, steps=some_steps, answer=st.sampled_from([True, True, False]))
    def play_along(self, server, steps, answer):
        """Without a push towards progress, most calls would only ever be cancelled."""
        for _ in Approval.objects.filter(state="pending"):
            self.decide(-1, server, approved=True, proper=True)
        self.work(0, 10)
        self.work(1, 10)
        for number, tab in enumerate(self.cast.tabs):
            self.read(number, server, "kept")
            if tab.invoked and answer:
                self.answer(number, -1, server, result=True, interrupted=False)
        self.work(server, steps)

    @rule(tab=anyone, server=anyone, plan=plans, steps=some_steps)
    def send(self, tab, server, plan, steps):
        tab = pick(self.cast.tabs, tab)
        key = f"{self.cast.tabs.index(tab)}-{len(self.sent[tab.conversation_id])}"
        message = NewMessage(content=json.dumps([key, plan]), client_message_id=key)
        self.door(server, messages.send_message, tab.session, tab.conversation_id, message)
        self.sent[tab.conversation_id].append(message)
        self.work(server, steps)

    @rule(tab=anyone, server=anyone, which=anyone)
    def send_again(self, tab, server, which):
        tab = pick(self.cast.tabs, tab)
        if sent := self.sent[tab.conversation_id]:
            message = pick(sent, which)
            assert self.door(
                server, messages.send_message, tab.session, tab.conversation_id, message
            ).repeated

    @rule(tab=anyone, server=anyone)
    def stop(self, tab, server):
        tab = pick(self.cast.tabs, tab)
        self.door(server, messages.request_stop, tab.session, tab.conversation_id)

    @precondition(lambda self: Approval.objects.exists())
    @rule(which=anyone, server=anyone, approved=st.sampled_from([True, True, False]), proper=st.booleans())
    def decide(self, which, server, approved, proper):
        pending = Approval.objects.filter(state="pending")
        approval = pick((pending if proper and pending else Approval.objects).order_by("created_at"), which)
        decider = approval.approver if proper else pick(["visitor", "staff", "stranger"], server)
        with suppress(Conflict, Forbidden, NotFound):
            if decider == "staff":
                self.door(server, approvals.decide_as_staff, approval.pk, self.staff, approved)
            else:
                session = self.cast.tabs[0].session if decider == "visitor" else self.cast.stranger
                decision = Decision(approval_id=approval.pk, approved=approved)
                self.door(server, approvals.decide_as_visitor, session, approval.conversation_id, decision)
            assert decider == approval.approver
            if approved:
                self.approved.add((str(approval.call_id), decider))

    @precondition(lambda self: ToolCall.objects.exists())
    @rule(tab=anyone, which=anyone, server=anyone, result=st.booleans(), interrupted=st.booleans())
    def answer(self, tab, which, server, result, interrupted):
        tab = pick(self.cast.tabs, tab)
        every_call = ToolCall.objects.order_by("created_at", "index").values_list("pk", flat=True)
        call_id = str(pick(tab.invoked or every_call, which))
        frame = ActionResult(
            type="action:result", invocation_id=call_id, result=result, interrupted=interrupted and result
        )
        with suppress(Conflict, Forbidden, NotFound):
            self.door(server, client_calls.answer_call, tab.session, tab.conversation_id, frame)
            assert call_id in tab.invoked or self.was_claimed_unseen(tab, call_id)

    def was_claimed_unseen(self, tab, call_id):
        return ToolCall.objects.filter(
            pk=call_id, kind="client", session_id=tab.session.pk, attempts=1
        ).exists()

    @rule(tab=anyone, server=anyone, connection=st.sampled_from(["kept", "lossy", "dropped", "reloaded"]))
    def read(self, tab, server, connection):
        tab = pick(self.cast.tabs, tab)
        self.world.complete(pick(self.world.workers, server), tab.read(connection))

    # Processes and time

    @rule(server=anyone, steps=some_steps)
    def work(self, server, steps):
        """While one worker goes on, the other is as good as paused."""
        worker = pick(self.world.workers, server)
        for _ in range(steps):
            if jobs := [job for job in self.world.jobs if job.worker is worker]:
                self.advance(jobs[0])

    @precondition(lambda self: self.world.jobs)
    @rule(which=anyone)
    def one_job_overtakes(self, which):
        self.advance(pick(self.world.jobs, which))

    def advance(self, job):
        """Rule 9: only a lease's holder stores an answer or claims a server call."""
        others = list(Conversation.objects.exclude(lease_owner=job.worker.id).values_list("pk", flat=True))
        before = work_done_in(others)
        self.world.advance(job)
        assert work_done_in(others) == before
        self.world.jobs.sort(key=lambda other: other is job)  # if it was interrupted, it waits its turn

    @rule(server=anyone)
    def crash(self, server):
        self.world.crash(pick(self.world.workers, server))
        self.world.start_worker()

    @rule(tab=anyone, server=anyone, plan=plans, fate=st.sampled_from(["crash", "pause", "stop"]))
    def struck_inside_a_tool(self, tab, server, plan, fate):
        self.send(tab, server, plan, steps=0)
        deeds = len(self.cast.deeds)
        for _ in range(20):
            if len(self.cast.deeds) == deeds:
                self.work(server, 1)
        if fate == "crash":
            self.crash(server)
        elif fate == "pause":
            self.time_passes(16, server + 1, 20)
        else:
            self.stop(tab, server + 1)

    @rule(seconds=st.sampled_from([4, 16, 16, 61, 1000]), server=anyone, steps=some_steps)
    def time_passes(self, seconds, server, steps):
        self.clock.shift(timedelta(seconds=seconds))
        if steps:
            self.world.sweep(pick(self.world.workers, server))
            self.work(server, steps)

    # What always holds

    @invariant()
    def the_history_is_what_was_sent(self):
        """Rule 4."""
        for conversation_id, sent in self.sent.items():
            stored = Message.objects.filter(conversation=conversation_id, role="user")
            assert list(stored.values_list("content", flat=True)) == [message.content for message in sent]

    @invariant()
    def calls_run_once_and_only_as_approved(self):
        """Rules 5 and 6."""
        deeds, refunded = self.cast.deeds, Counter()
        assert len({deed.op for deed in deeds}) == len({deed.call_id for deed in deeds})
        assert set(Counter(deed.op for deed in deeds if deed.tool != "look_up").values()) <= {1}
        for deed in deeds:
            refunded[deed.order] += deed.amount
            approver = (
                "staff" if deed.amount and refunded[deed.order] > STAFF_ABOVE else APPROVERS.get(deed.tool)
            )
            assert approver is None or (deed.call_id, approver) in self.approved

    @invariant()
    def a_replys_writes_never_overlap(self):
        writing = ToolCall.objects.filter(read_only=False, state__in=["offered", "running"])
        assert set(Counter(writing.values_list("message", flat=True)).values()) <= {1}

    @invariant()
    def the_first_outcome_stands(self):
        """Rules 6 and 8."""
        calls = ToolCall.objects.exclude(finished_at=None).values_list("pk", "state", "result")
        approvals = Approval.objects.exclude(state="pending").values_list("pk", "state", "decided_at")
        settled = {key: rest for key, *rest in (*calls, *approvals)}
        assert all(settled.get(key) == outcome for key, outcome in self.settled.items())
        self.settled = settled
        ran = {deed.call_id for deed in self.cast.deeds}
        for key, state, _ in calls:
            assert state == "unknown" or (state == "succeeded") == (str(key) in ran)
        assert not Approval.objects.filter(state="approved", decided_at__gte=F("expires_at")).exists()

    @invariant()
    def a_pause_is_a_row_and_every_wait_has_a_deadline(self):
        """Rules 3 and 9."""
        for conversation in Conversation.objects.all():
            assert conversation.due_at or not (conversation.in_turn or conversation.open_call_count)
            if conversation.lease_owner and conversation.status != "running":
                assert conversation.calls.filter(detached=True, state__in=["ready", "running"]).exists()

    def teardown(self):
        with self.world:
            if sys.exception() is None:
                self.everything_comes_to_rest()
            transaction.set_rollback(True)

    def everything_comes_to_rest(self):
        """Rules 1, 7, 8 and 9: with nobody's help, time alone ends every turn."""
        for _ in range(200):
            for job in list(self.world.jobs):
                self.advance(job)
            if not (self.world.is_busy or Conversation.objects.exclude(due_at=None).exists()):
                break
            self.time_passes(1 if self.world.is_busy else 100_000, 0, 1)
        assert not Conversation.objects.exclude(due_at=None, queued_message_count=0).exists()
        assert not ToolCall.objects.filter(result__isnull=True).exists()
        assert not self.cast.faults
        self.calls_run_once_and_only_as_approved()
        self.the_first_outcome_stands()
        for number, tab in enumerate(self.cast.tabs):
            hub.notify(tab.conversation_id)
            self.read(number, 0, "kept")
            events = Event.objects.filter(conversation=tab.conversation_id)
            assert tab.numbers == list(range(1, events.count() + 1))
            endings = list(events.exclude(ends_turn=None).values_list("ends_turn", flat=True))
            assert len(endings) == len(set(endings))


def work_done_in(conversation_ids):
    answers = Message.objects.filter(conversation__in=conversation_ids, role="assistant", state="complete")
    claims = ToolCall.objects.filter(conversation__in=conversation_ids, kind="server", attempts__gt=0)
    return answers.count(), set(claims.values_list("pk", "attempts"))


@pytest.mark.django_db
@pytest.mark.timeout(600)  # it is many examples, which a busy machine slows
def test_the_nine_rules_hold_whatever_happens_in_whatever_order(caplog):
    quick = settings(
        max_examples=int(os.environ.get("EXAMPLES", 60)),
        stateful_step_count=20,
        derandomize=True,
        phases=[Phase.generate],  # shrinking takes minutes
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Conversations, settings=quick)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
