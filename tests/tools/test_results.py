import json
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import msgpack
import pytest
from django.db.models.fields.files import FieldFile, FileField
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from masheev_django import Card, Chat, ToolResult, tool
from masheev_django.testing import call, scripted_model
from masheev_django.tools import client_result, model_text
from masheev_django.tools.results.conversion import server_result

from .conftest import context, run

CARD = {"title": "Lamp", "fields": [{"label": "Price", "value": "19.90"}]}


def returned(value):
    tool(lambda: value, name="act", description="Act.")
    return run("act", context(language="de"))


def test_values_become_exact_plain_json():
    value = {
        None: Decimal("19.90"),
        7: datetime(2030, 1, 2, 3, 4, 5, 678901, tzinfo=UTC),
        gettext_lazy("No"): [gettext_lazy("Yes"), UUID(int=1), {1}, float("inf"), 2**70],
        "a\0": {"b": "c\0", "spelt": "\\u0000"},
    }
    assert returned(value)["data"] == {
        "None": "19.90",
        "7": "2030-01-02T03:04:05.678901Z",
        "Nein": ["Ja", str(UUID(int=1)), [1], "inf", str(2**70)],
        "a\ufffd": {"b": "c\ufffd", "spelt": "\\u0000"},
    }


def test_a_model_instance_gives_only_its_id_and_label(user):
    expected = {"id": user.pk, "label": "customer"}
    assert returned({"one": user, "all": type(user).objects.all()})["data"] == {
        "one": expected,
        "all": [expected],
    }


circular = []
circular.append(circular)


@pytest.mark.parametrize(
    "value", [object(), b"\xff", circular, (1 / n for n in [0]), ToolResult(data=object())], ids=type
)
def test_an_unreadable_value_still_says_that_the_tool_ran(value):
    result = returned(value)
    assert result["success"]
    assert model_text(result).startswith("The tool ran")


@pytest.mark.parametrize(
    "value",
    [
        Card("Lamp", fields={"Price": Decimal("19.90")}),
        ToolResult(card=Card("Lamp", fields=[("Price", "19.90")])),
        ToolResult(success=True, display="card", components={"card": CARD}),
        {"success": True, "components": {"card": CARD}},
    ],
)
def test_a_card_can_be_written_in_several_ways_and_the_model_reads_it_too(value):
    result = returned(value)
    assert result == {"success": True, "display": "card", "components": {"card": CARD}}
    assert "19.90" in model_text(result)


def test_quick_replies_and_events_go_to_the_page_and_data_to_the_model():
    result = returned(ToolResult(data="ok", quick_replies=[gettext_lazy("Yes")], events={"paid": Decimal(1)}))
    assert result["components"] == {"quickReplies": [{"label": "Ja", "value": "Ja"}]}
    assert (result["events"], model_text(result)) == ({"paid": "1"}, "ok")


def test_cards_have_links_images_and_actions_and_the_model_reads_them(settings):
    settings.MEDIA_URL = "/media/"
    photo, no_photo = (FieldFile(None, FileField(), name) for name in ("lamp.jpg", ""))
    actions = [{"label": "See", "url": "/lamp/"}, {"label": "Buy", "value": "Buy the lamp"}]
    cards = [
        Card("Lamp", url=reverse_lazy("admin:index"), image=photo, actions=actions),
        Card("Rug", image=no_photo, actions=["More"]),
    ]
    shown = [
        {"title": "Lamp", "url": "/admin/", "image": "/media/lamp.jpg", "actions": actions},
        {"title": "Rug", "actions": [{"label": "More", "value": "More"}]},
    ]
    result = {"success": True, "display": "card", "components": {"cards": shown}}
    assert server_result(ToolResult(cards=iter(cards))) == server_result(cards) == result
    assert client_result({"success": True, "components": {"cards": shown}}) == result
    assert json.loads(model_text(result)) == {"cards": shown}


def test_an_unknown_or_wrong_part_of_a_card_loses_nothing_else(caplog):
    card = {
        "title": "Lamp",
        "badge": "New",
        "url": " JaVa\tscript:void 0",
        "fields": [{"label": "Price", "value": 19.9, "bold": True}, {"label": "Size", "value": None}],
        "actions": [{"label": "A", "url": "data:,"}, {"label": "B"}, {"label": "C", "url": "/c", "style": 1}],
    }
    shown = {
        "title": "Lamp",
        "fields": [{"label": "Price", "value": "19.9"}, {"label": "Size", "value": ""}],
        "actions": [{"label": "C", "url": "/c"}],
    }
    value = {"success": True, "data": 1, "components": {"cards": [{"name": "No title"}, card]}}
    for result in (client_result(value), server_result(ToolResult(**value))):
        assert result == {"success": True, "data": 1, "display": "card", "components": {"cards": [shown]}}
    assert "an address must be a path" in caplog.text


def test_a_long_row_of_cards_is_cut_short(caplog):
    assert len(server_result([Card(number) for number in range(101)])["components"]["cards"]) == 100
    assert "first 100" in caplog.text


def test_a_broken_card_loses_nothing_else():
    assert returned(ToolResult(data=1, components={"card": {"name": "x"}})) == {"success": True, "data": 1}


def test_data_that_merely_has_an_events_key_stays_away_from_the_page():
    value = {"success": True, "events": {"party": "Friday"}}
    assert (
        returned(value) == client_result(value) == {"success": True, "data": {"events": {"party": "Friday"}}}
    )


@pytest.mark.parametrize(
    ("value", "result"),
    [
        (None, {"success": True}),
        (0, {"success": True, "data": 0}),
        ({"success": "yes"}, {"success": True, "data": {"success": "yes"}}),
        (
            {"success": True, "data": [1], "display": "silent"},
            {"success": True, "data": [1], "display": "silent"},
        ),
        ({"success": True, "data": 1, "id": None}, {"success": True, "data": {"data": 1, "id": None}}),
        (
            {"success": False, "error": "No", "code": 4},
            {"success": False, "error": "No", "data": {"code": 4}},
        ),
        ({"success": False}, {"success": False, "error": "The tool failed."}),
        (
            {"success": True, "components": {"card": {"name": "a"}, "engine": "ok"}},
            {"success": True, "data": {"components": {"card": {"name": "a"}, "engine": "ok"}}},
        ),
    ],
)
def test_a_pages_value_keeps_every_key(value, result):
    assert client_result(value) == result


@pytest.mark.parametrize("filler", ["a", "語", '"', "\x01"])
@pytest.mark.parametrize("success", [True, False])
def test_a_huge_result_is_shortened_and_keeps_its_outcome_and_card(success, filler):
    value = {"success": success, "data": [filler * 5_000_000], "components": {"card": CARD}}
    for result in (returned(value), client_result(value)):
        assert 100_000 < len(json.dumps(result, ensure_ascii=False).encode()) < 256 * 1024 + 100
        assert (result["success"], result["components"]) == (success, {"card": CARD})
        assert "shortened" in model_text(result)[:100]


def test_a_conversation_goes_on_after_a_huge_result(db):
    tool(lambda: "x" * 5_000_000, name="act", description="Act.", public=True)
    with scripted_model(call("act"), "Long.", "Still here.") as model:
        chat = Chat()
        chat.send("Go")
        assert "shortened" in model.results[0]
        assert chat.send("Hello").content == "Still here."


texts = st.text(st.sampled_from('a語"\0\ud800'), max_size=3)
keys = (
    st.sampled_from(
        ["success", "data", "error", "display", "components", "card", "cards", "title", "url", "events"]
    )
    | texts
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.booleans(), st.dictionaries(keys, values, max_size=4))
def test_any_value_from_a_page_can_be_stored_and_broadcast(success, value):
    result = client_result(value | {"success": success})
    assert "\\u0000" not in json.dumps(result, allow_nan=False)
    assert msgpack.unpackb(msgpack.packb(result)) == result
    assert (result["success"], "events" in result) == (success, False)
    assert model_text(result)
