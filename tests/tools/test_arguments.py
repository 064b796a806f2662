from decimal import Decimal

import pytest
from django.db.models import TextChoices
from pydantic import BaseModel

from masheev_django import Chat, tool
from masheev_django.testing import call, call_tool, scripted_model
from masheev_django.tools import registry

from .conftest import context

pytestmark = pytest.mark.django_db


class Line(BaseModel):
    weight: float


class Speed(TextChoices):
    FAST = "f", "Next day"


@pytest.fixture
def runs():
    runs = []

    @tool(public=True)
    def ship(order: int, price: Decimal | None = None, lines: list[Line] | None = None, boxes: int = 1):
        """Ship."""
        runs.append((order, price, lines, boxes))

    return runs


def test_arguments_arrive_as_python_values(runs):
    call_tool("ship", order=" 7", price=19.99, lines=[{"weight": "1.5"}])
    assert runs == [(7, Decimal("19.99"), [Line(weight=1.5)], 1)]


def test_null_and_omission_both_mean_the_default(runs):
    call_tool("ship", order=1)
    call_tool("ship", order=1, price=None, boxes=None)
    assert runs == [(1, None, None, 1)] * 2


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"order": None}, "order: Input should be a valid integer"),
        ({"order": True}, "not true or false"),
        ({"ctx": 1}, "ctx: no such parameter. The parameters are: order, price, lines, boxes"),
        ({"price": "NaN"}, "price: Input should be a finite number"),
        ({"price": "1e9999"}, "price: Input should be a finite number"),
        ({"lines": [{"weight": "inf"}]}, "lines.0.weight: Input should be a finite number"),
        ({"lines": [{"weight": float("nan")}]}, "lines.0.weight: Input should be a finite number"),
        ({"lines": [{"weight": 1, "fragile": True}]}, "lines.0.fragile"),
    ],
)
def test_invalid_arguments_say_what_to_correct_and_nothing_runs(runs, arguments, advice):
    assert advice in call_tool("ship", {"order": 1} | arguments).error
    assert runs == []


def test_the_model_can_correct_its_arguments(runs):
    with scripted_model(call("ship"), call("ship", order=2), "Sent.") as model:
        assert Chat().send("Ship it").content == "Sent."
    assert "order: Field required" in model.results[0]
    assert len(runs) == 1


def test_a_sentence_shows_values_as_one_plain_line():
    @tool(confirm="Send {note} {speed}, {lines[0].weight} kg, to {to}: {price:.2f} {note.__class__}")
    def send(note: str, speed: Speed, lines: list[Line], to: list[str], price: Decimal | None = None):
        """Send."""

    declared = registry.get("send")
    arguments = {"note": "{to}\n\u202e!", "speed": "f", "lines": [{"weight": 2}], "to": ["a", "b"]}
    assert (
        declared.sentence(context(), declared.parse(arguments))
        == "Send {to}  ! Next day, 2.0 kg, to a, b: — —"
    )
