from datetime import timedelta

from masheev_django import Chat
from masheev_django.engine.flows.erasure import delete_conversation
from masheev_django.engine.limits import usage
from masheev_django.models import Inbox
from masheev_django.providers import Usage

from .pages import Page, read, url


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
    assert "Conversations 3 " in page.text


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
