"""A visitor's tab, which keeps trying until each turn has ended, and writes down all that it saw and did."""

import json
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

import requests

from .ledger import Deed
from .links import BROKEN, PATIENCE, HttpLink, SocketLink

HANGING_SECONDS = 150
_RESEND_SECONDS = 3
_ENDINGS = ("done", "stopped", "error")


@dataclass
class Record:
    conversation_id: str
    seq: int = 0
    events: list = field(default_factory=list)
    sent: list = field(default_factory=list)  # the keys of messages, in order
    acknowledged: set = field(default_factory=set)
    approved: set = field(default_factory=set)  # (call id, approver), noted before it is sent
    sentences: dict = field(default_factory=dict)  # what staff read before deciding, by call id
    deeds: list = field(default_factory=list)
    streamed: dict = field(default_factory=dict)
    refusals: Counter = field(default_factory=Counter)
    durations: list = field(default_factory=list)
    hanging: list = field(default_factory=list)
    transcript: dict | None = None

    def refused(self, code):
        self.refusals[code] += 1
        if code == "unavailable":
            raise ConnectionError(code)


class Tab:
    def __init__(self, rng, urls, token, conversation_id):
        self.record = Record(conversation_id)
        self._rng, self._urls, self._token = rng, urls, token
        self._link_class = rng.choice([SocketLink, SocketLink, HttpLink])
        self._link = None
        self._outbox = {}  # each frame stays until an event shows that it arrived
        self._due = {}
        self._turn_ids, self._ended, self._open_calls = {}, set(), set()
        self._running = False
        self._impatient = []  # what to do as soon as the message is acknowledged

    def converse(self, plan, *, then=None):
        """`then` is "stop", or the plan of a second message that is sent without waiting for the answer."""
        started = time.monotonic()
        self._say(plan)
        self._impatient = [then] if then else []
        while not self._has_settled():
            if time.monotonic() - started > HANGING_SECONDS:
                self.record.hanging.append(plan["key"])
                return
            try:
                self._exchange()
            except BROKEN:
                self.disconnect()
                time.sleep(0.3)
        self.record.durations.append(time.monotonic() - started)
        if self._rng.random() < 0.2:
            self.disconnect()

    def fetch_transcript(self):
        for url in self._urls * 3:
            with suppress(*BROKEN), closing(HttpLink(url, self.record, self._token)) as link:
                self.record.transcript = link.transcript()
                return

    def connect(self, url):
        self._link = self._link_class(url, self.record, self._token)

    def disconnect(self):
        if self._link:
            self._link.close()
        self._link, self._due = None, {}

    def _say(self, plan):
        self.record.sent.append(key := plan["key"])
        self._outbox[key] = {"type": "message", "content": json.dumps(plan), "clientMessageId": key}

    def _has_settled(self):
        answered = self._turn_ids.get(self.record.sent[-1]) in self._ended
        return answered and not (self._running or self._open_calls or self._impatient)

    def _exchange(self):
        if not self._link:
            self.connect(self._rng.choice(self._urls))
        for key, frame in self._outbox.items():
            if self._due.get(key, 0) < time.monotonic():
                self._due[key] = time.monotonic() + _RESEND_SECONDS
                for _ in range(2 if self._rng.random() < 0.1 else 1):  # a double click
                    self._send(frame)
        for frame in self._link.receive():
            self._take(frame)
        if self._impatient and self.record.sent[-1] in self._turn_ids:
            if (then := self._impatient.pop()) == "stop":
                self._link.send({"type": "stop"})
            else:
                self._say(then)

    def _send(self, frame):
        if frame["type"] != "staff":
            self._link.send(frame)
            return
        with suppress(*BROKEN), requests.Session() as http:
            http.trust_env = False
            url = f"{self._rng.choice(self._urls)}/staff/{frame['approvalId']}/"
            if (shown := http.get(url, timeout=PATIENCE)).ok:
                self.record.sentences |= shown.json()
                http.post(f"{url}{frame['approved']:d}/", timeout=PATIENCE)

    def _take(self, frame):
        record = self.record
        if frame.get("seq") and frame["type"] != "ready":
            record.seq = frame["seq"]
            record.events.append(frame)
        match frame:
            case {"type": "delta", "messageId": key, "offset": offset, "text": text}:
                record.streamed[key] = (record.streamed.get(key, "") if offset else "") + text
            case {"type": "message", "message": {"id": turn_id, "clientMessageId": key}}:
                record.acknowledged.add(key)
                self._turn_ids[key] = turn_id
                self._outbox.pop(key, None)
            case {"type": "turn:running"}:
                self._running = True
            case {"type": "turn", "seq": _, "turnId": turn_id, "status": status} if status in _ENDINGS:
                self._ended.add(turn_id)
                self._running = False
            case {"type": "action:invoke", "invocationId": call_id}:
                record.deeds.append(Deed(frame["toolName"], call_id, frame["args"]["op"]))
                self._outbox[call_id] = {"type": "action:result", "invocationId": call_id, "result": "done"}
            case {"type": "approval:request"}:
                self._decide(frame)
            case {"type": "approval:decided", "approvalId": key}:
                self._outbox.pop(key, None)
            case {"type": "action:done", "invocationId": call_id}:
                self._open_calls.discard(call_id)
                self._outbox.pop(call_id, None)

    def _decide(self, request):
        self._open_calls.add(request["invocationId"])
        if approved := self._rng.random() < 0.7:
            self.record.approved.add((request["invocationId"], request["approver"]))
        kind = "staff" if request["approver"] == "staff" else "approval:decide"
        key = request["approvalId"]
        self._outbox[key] = {"type": kind, "approvalId": key, "approved": approved}
