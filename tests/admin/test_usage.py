import re
from datetime import timedelta

import pytest

from masheev_django import Chat
from masheev_django.engine.flows.erasure import delete_conversation
from masheev_django.engine.limits import usage
from masheev_django.models import Inbox
from masheev_django.providers import Usage
from tests.api.client import Caller

from .pages import Page, read, save_inbox, submit, url


def test_it_charts_each_day_and_survives_deletion(admin_client, inbox, talk, monkeypatch):
    yesterday = usage.today() - timedelta(days=1)
    with monkeypatch.context() as patch:
        patch.setattr(usage, "today", lambda: yesterday)
        delete_conversation(talk().conversation_id)
    talk(), talk()
    talk(inbox=Inbox.objects.create(slug="other").slug)
    page = Page(
        admin_client.get(url("inbox_usage", inbox.pk), {"days": 7}, headers={"Accept-Language": "de"})
    )
    heights = [attrs["height"] for tag, attrs in page.tags if tag == "rect"]
    assert heights[:7] == [*["0.00%"] * 5, "50.00%", "100.00%"]
    assert "Unterhaltungen 3 " in page.text


def test_cost_follows_each_models_prices_and_names_those_without(admin_client, inbox, configure):
    assert "give no prices" in read(admin_client, "inbox_usage", inbox.pk)
    prices = {"INPUT": "2", "OUTPUT": "10", "CACHED_INPUT": "0.5", "CACHE_WRITE": "2.5"}
    configure(MODELS={"default": {"PRICES": prices}, "spare": {"PROVIDER": "openai", "MODEL": "other"}})
    usage.record_tokens(inbox.pk, "default", Usage(3_000_000, 100_000, 1_000_000, cache_write_tokens=500_000))
    usage.record_tokens(inbox.pk, "spare", Usage(5, 5))
    text = read(admin_client, "inbox_usage", inbox.pk)
    assert "Tokens 3,100,010 3,000,005 in, 100,005 out Cost 5.75 Leaves out spare" in text


def test_budget_left_is_the_days_budget_less_what_was_used(admin_client, inbox, model):
    Inbox.objects.update(tokens_per_day=50_000)
    message = Chat().send("Hello").message_id
    answer = inbox.conversations.get().messages.get(pk=message)
    left = 50_000 - answer.input_tokens - answer.output_tokens
    assert left < 50_000
    assert f"Budget left today {left:,} of 50,000 tokens" in read(admin_client, "inbox_usage", inbox.pk)


def test_usage_stays_when_its_alias_is_removed(admin_client, inbox):
    usage.record_tokens(inbox.pk, "retired", Usage(700, 30))
    assert "Tokens 730 " in read(admin_client, "inbox_usage", inbox.pk)


def test_refusals_are_shown(admin_client, inbox):
    assert "Refusals by day" not in read(admin_client, "inbox_usage", inbox.pk)
    Inbox.objects.update(tokens_per_day=0)
    assert Caller().open().try_say("Hello").status_code == 429
    text = read(admin_client, "inbox_usage", inbox.pk)
    assert "The budget refused 1 message, 1 of them today" in text and "Refusals by day" in text


def test_the_form_says_what_the_budget_means_for_one_visitor(admin_client, inbox):
    Inbox.objects.update(tokens_per_day=600_000)
    assert "Of 600,000 that is 100,000 tokens" in read(admin_client, "inbox_change", inbox.pk)


@pytest.mark.parametrize("instructions", ["", "Be kind. " * 3000], ids=["short", "long"])
def test_the_least_budget_that_the_form_accepts_answers_a_guest(admin_client, inbox, model, instructions):
    changes = {"instructions": instructions, "tokens_per_day": 500}
    refused = Page(submit(admin_client, url("inbox_change", inbox.pk), changes))
    least = int(re.search(r"needs at least ([\d,]+)", refused.text)[1].replace(",", ""))
    save_inbox(admin_client, inbox, changes | {"tokens_per_day": least})
    assert Caller().open().say("word " * 3000)["status"] == "done"
