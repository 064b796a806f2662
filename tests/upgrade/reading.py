"""Reads a site through its public interfaces, in the same way before and after the upgrade."""

import re

from django.contrib.auth import get_user_model
from django.test import Client

from masheev_django.testing import scripted_model
from tests.admin.pages import Page, url
from tests.api.client import Caller, ok

PRICES = {
    "default": {"INPUT": "200", "OUTPUT": "1000"},
    "local:7b": None,
    "reasoner": {"INPUT": "100", "OUTPUT": "400", "CACHED_INPUT": "10"},
    "claude": {"INPUT": "300", "OUTPUT": "1500", "CACHED_INPUT": "30"},
}
RETIRED_PRICES = {"INPUT": "50", "OUTPUT": "70"}  # of an alias that has since left the settings
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# These results are a tool's own words. The engine words the others, and may reword them.
_OWN_RESULTS = ("echo", "whoami", "pick", "send_note")


def aliases(settings):
    """`MODELS` for the recorded site, with every alias on one server."""
    return {alias: settings | {"PRICES": prices, "RETRIES": 0} for alias, prices in PRICES.items()}


def caller_with(token, conversation_id=None):
    caller = Caller()
    caller.token, caller.conversation_id = token, conversation_id
    return caller


def signed_in(username):
    client = Client()
    client.force_login(get_user_model().objects.get(username=username))
    return client


def linked_ids(admin, page, **query):
    """The ids of the rows on an admin list, in order."""
    links = [attrs.get("href", "") for _, attrs in Page(admin.get(url(page), query)).tags]
    return [found[1] for link in links if (found := re.search(f"/({UUID})/change/", link))]


def seen_by_model(caller):
    """Sends one more message, and says what the model is then shown of the conversation so far."""
    transcript = ok(caller.get())
    texts = [message["content"] for message in transcript["messages"]]
    if transcript["handoff"] != "none":
        signed_in("sam").post(url("conversation_hand_back", caller.conversation_id))
    with scripted_model(*['{"size": 0}'] * 4) as model:  # which suits the typed turns that may come first
        turn = caller.say("Are you still there?")
    assert turn["status"] == "done", turn
    history = model.requests[-1].history
    calls = [call for entry in history for call in entry.calls]
    return {
        "messages": [
            [entry.role, text] for entry in history for text in dict.fromkeys(texts) if text in entry.text
        ],
        "calls": [
            {"id": call.id, "name": call.name, "arguments": call.arguments, "failed": call.failed}
            | ({"result": call.result} if call.name in _OWN_RESULTS and not call.failed else {})
            for call in calls
        ],
        "lateResults": [call.id for call in calls if re.search("released|a late day", call.result)],
        "providerData": [each.provider_data for each in [*history, *calls] if each.provider_data],
    }
