"""Finds broken promises, from the tools' ledger, the clients' records and the model server's count."""

from collections import Counter

from .ledger import STAFF_ABOVE
from .plans import answer_to

_APPROVERS = {"notify": "visitor", "page_confirmed": "visitor", "credit": "staff", "pay": "staff"}
_NEVER_RAN = ("declined", "expired", "cancelled")
# A decision may lose its race with a stop or a newer message.
_FAIR_REFUSALS = {"unavailable", "already_cancelled"}


def judge(records, server_deeds):
    """Maps each promise to the evidence against it."""
    deeds = [*server_deeds, *(deed for record in records for deed in record.deeds)]
    approved = {pair for record in records for pair in record.approved}
    sentences = {key: text for record in records for key, text in record.sentences.items()}
    ran = {deed.call_id for deed in deeds}

    def each(find):
        return [f"{record.conversation_id}: {fault}" for record in records for fault in find(record)]

    return {
        "messages lost": each(_lost_messages),
        "tools run twice": _run_twice(deeds),
        "tools run without approval": [
            deed.op
            for deed in deeds
            if deed.tool in _APPROVERS and (deed.call_id, _APPROVERS[deed.tool]) not in approved
        ],
        "changed tools run on an old approval": [
            f"{deed.op} was approved as {sentences.get(deed.call_id)!r}, and ran as {deed.meaning!r}"
            for deed in deeds
            if deed.meaning and deed.meaning != sentences.get(deed.call_id)
        ],
        "refunds past the threshold without staff": list(_past_threshold(deeds, approved)),
        "turns left hanging": each(_hanging),
        "turns ended twice": each(_ended_twice),
        "outcomes misreported": each(lambda record: _misreported(record, ran)),
        "answers garbled": each(_garbled),
        "events out of order": each(_out_of_order),
        "requests wrongly refused": each(lambda record: record.refusals.keys() - _FAIR_REFUSALS),
    }


def judge_budget(budget, billed):
    """Compares the site's figures with the tokens that the model server counted.

    What the site measured can only be part of those, and its estimates for cut-off calls must cover the rest.
    """
    agrees = budget["spent"] - budget["estimated"] <= billed <= budget["spent"]
    return {
        "reservations left": budget["reservations"],
        "budgets at odds with the model server": [] if agrees else [f"{budget} against {billed}"],
    }


def events_of(record, kind):
    return [event for event in record.events if event["type"] == kind]


def endings(record):
    return [turn for turn in events_of(record, "turn") if turn["status"] in ("done", "stopped", "error")]


def _lost_messages(record):
    messages = record.transcript["messages"] if record.transcript else []
    stored = [message["clientMessageId"] for message in messages if message["role"] == "user"]
    acknowledged = [key for key in record.sent if key in record.acknowledged]
    if stored != acknowledged:
        yield f"{acknowledged} were acknowledged, and {stored} are stored"


def _run_twice(deeds):
    """An idempotent tool may run again, but only as the same call."""
    repeatable = {(deed.op, deed.call_id) for deed in deeds if deed.tool == "look_up"}
    runs = Counter([*(deed.op for deed in deeds if deed.tool != "look_up"), *(op for op, _ in repeatable)])
    return [op for op, count in runs.items() if count > 1]


def _past_threshold(deeds, approved):
    totals = Counter()
    for deed in deeds:
        totals[deed.order] += deed.amount
        if deed.amount and totals[deed.order] > STAFF_ABOVE and (deed.call_id, "staff") not in approved:
            yield f"{deed.op} took order {deed.order} to {totals[deed.order]}"


def _hanging(record):
    yield from record.hanging
    settled = {done["invocationId"] for done in events_of(record, "action:done")}
    yield from {event["invocationId"] for event in record.events if "invocationId" in event} - settled


def _ended_twice(record):
    return [turn_id for turn_id, n in Counter(turn["turnId"] for turn in endings(record)).items() if n > 1]


def _misreported(record, ran):
    for done in events_of(record, "action:done"):
        did_run = done["invocationId"] in ran
        if (done["state"] == "succeeded" and not did_run) or (done["state"] in _NEVER_RAN and did_run):
            yield done


def _garbled(record):
    messages = [event["message"] for event in events_of(record, "message")]
    keys = {message["id"]: message["clientMessageId"] for message in messages if message["role"] == "user"}
    for turn in endings(record):
        if turn["status"] == "done" and (key := keys.get(turn["turnId"])):
            streamed = record.streamed.get(turn["messageId"], "")
            if turn["content"] != answer_to(key) or not turn["content"].startswith(streamed):
                yield f"{key} got {turn['content']!r}, streamed as {streamed!r}"


def _out_of_order(record):
    numbers = [event["seq"] for event in record.events]
    if numbers != list(range(1, len(numbers) + 1)):
        yield numbers
