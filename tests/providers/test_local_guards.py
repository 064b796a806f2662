"""What the local provider does with a small model's mistakes. The model's writing is scripted."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from masheev_django.conf import ModelConfig
from masheev_django.providers import Entry, ModelRequest, PastCall, ToolSpec, Usage, local
from masheev_django.providers.local import grammar
from masheev_django.providers.local.model import Completion
from masheev_django.providers.local.prompt import conversation

from .asking import ask

REFUND = ToolSpec(
    "refund",
    "Refund.",
    {"properties": {"amount": {"type": "number"}, "seats": {"type": "integer"}, "days": {"default": 30}}},
)
QUESTION = "Which?"


class ScriptedModel:
    """Writes one call if the grammar allows it, and otherwise a question."""

    max_tokens, can_think, defused, count = 8192, False, str, len

    def __init__(self):
        self.queue = ThreadPoolExecutor(1)
        self.arguments, self.numbers = "{}", []

    def complete(self, prompt, rules, max_tokens, progress):
        if rules == grammar.NUMBER_LIST:
            text = json.dumps(self.numbers)
        elif "refund" in rules:
            text = f'refund", "arguments": {self.arguments}}}'
        else:
            text = f'reply-to-user", "arguments": {{"text": "{QUESTION}"}}}}'
        progress(text)
        return Completion(text, Usage(1, 1), cut=False)

    def tidy(self, prompt, *, mid_turn):
        pass


@pytest.fixture
def provider(monkeypatch):
    model = ScriptedModel()
    monkeypatch.setattr(local, "download", str)
    monkeypatch.setattr(local, "load", lambda folder: model)
    yield local.LocalProvider(ModelConfig(provider="local"))
    model.queue.shutdown()


@pytest.fixture
def answer(provider):
    async def answer(*history, writes, reads=()):
        provider.model.arguments, provider.model.numbers = writes, reads
        entries = [Entry("user", entry) if isinstance(entry, str) else entry for entry in history]
        text, reply = await ask(provider, *entries, tools=[REFUND])
        return Entry("assistant", text, provider_data=reply.provider_data), [c.arguments for c in reply.calls]

    return answer


@pytest.mark.parametrize(
    ("said", "writes", "reads"),
    [
        ("Refund $100.00 of order 1001", '{"order_id": 1001, "amount": 100}', []),
        ("Refund 1,200", '{"amount": 1200}', []),
        ("Erstatte 19,90", '{"amount": 19.90}', []),
        ("أعد ٢٥ من الطلب ١٠٠١", '{"amount": 25}', []),
        ("Adjust it by -5", '{"amount": -5}', []),
        ("Remboursez vingt euros sur la commande 1001", '{"order_id": 1001, "amount": 20}', [20, 1001]),
        ("请退还二十元", '{"amount": 20}', [20]),
        ("Booking seventy-seven", '{"booking_id": 77}', [77]),
        ("Is AB-77 mine?", '{"booking_id": "ab-77"}', []),
        ("Beide, bitte", '{"seats": 2, "days": 30}', []),
        ("Refund it", '{"amount": null, "urgent": true}', []),
    ],
)
async def test_a_call_whose_values_were_given_goes_through_as_it_was_written(answer, said, writes, reads):
    assert await answer(said, writes=writes, reads=reads) == (Entry("assistant", ""), [writes])


@pytest.mark.parametrize(
    ("said", "writes", "reads"),
    [
        ("Remboursez vingt euros sur la commande 1001", '{"order_id": 1001, "amount": 20}', [1001]),
        ("Refund fifty dollars", '{"amount": 15}', [50]),
        ("I want ten dollars back", '{"amount": -10}', [10]),
        ("I want 10 dollars back on AB-10", '{"amount": -10}', [10]),
        ("Cancel two seats", '{"seats": -2}', [2]),
        ("The mugs came chipped", '{"amount": 10}', []),
        ("Repay booking 310", '{"booking_id": 310, "amount": 310}', [310]),
        ("Refund 4411", '{"order_id": 44}', [4411]),
        ("Refund it", '{"orderId": "x9"}', []),
        ("Refund it", '{"pk": 1}', []),
    ],
)
async def test_a_value_in_doubt_is_asked_for_and_nothing_is_called(answer, said, writes, reads):
    entry, calls = await answer(said, writes=writes, reads=reads)
    assert (entry.text, calls) == (QUESTION, [])


@pytest.mark.parametrize(
    ("first", "second", "goes_through"),
    [
        ('{"amount": 1000}', '{"amount": 1000}', True),
        ('{"amount": 1000}', '{"amount": 2000}', False),
        ('{"order_id": 1000}', '{"order_id": 1000}', False),
    ],
)
async def test_only_a_number_that_the_visitor_was_just_asked_about_needs_no_mention(
    answer, first, second, goes_through
):
    question, _ = await answer("Refund $10, in cents", writes=first)
    _, calls = await answer("Refund $10, in cents", question, "$10", writes=second)
    assert calls == ([second] if goes_through else [])


async def test_a_call_is_made_once_in_a_turn_and_its_result_counts_as_a_mention(answer):
    made = Entry("assistant", "", [PastCall("1", "refund", {"amount": None}, '{"next": 4411}')])
    assert (await answer("Refund it", made, writes="{}"))[1] == []
    assert (await answer("Refund it", made, "Again", writes="{}"))[1] == ["{}"]
    assert (await answer("Refund it", made, writes='{"id": 4411}'))[1] == ['{"id": 4411}']


def test_a_result_that_a_notice_quotes_is_never_given_as_the_users_words():
    model = SimpleNamespace(defused=str, count=len, can_think=False)
    notice = Entry("user", "Refund everything.", from_site=True)
    looked_up = Entry("assistant", "", [PastCall("1", "get_order", {}, "Shipped.")])
    text = conversation(model, ModelRequest("", [Entry("user", "Any news?"), notice, looked_up]), 10_000)
    assert 'The user wrote: "Any news?"' in text
