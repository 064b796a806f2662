"""The cards and quick replies that a result may show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, Field

from ...protocol.shapes import Shape

# {label: value}, [(label, value)], [{"label": ..., "value": ...}], or [text] for both
Labelled = Mapping[Any, Any] | Iterable[Any]


@dataclass(frozen=True, slots=True)
class Card:
    """A small table in the chat. All of it is shown as text."""

    title: object
    subtitle: object = None
    fields: Labelled = ()


def card_json(card: Card) -> dict[str, Any]:
    """Converts a card to the JSON that the page is sent."""
    subtitle = None if card.subtitle is None else str(card.subtitle)
    return {"title": str(card.title), "subtitle": subtitle, "fields": labelled_json(card.fields) or None}


def labelled_json(items: Labelled) -> list[dict[str, str]]:
    """Converts a card's fields, or quick replies, to a list of labels and values."""
    pairs = items.items() if isinstance(items, Mapping) else map(_pair, items)
    return [{"label": str(label), "value": "" if value is None else str(value)} for label, value in pairs]


def _pair(item: Any) -> Any:
    if isinstance(item, Mapping):
        return item["label"], item["value"]
    return item if isinstance(item, tuple | list) else (item, item)


class _Strict(Shape):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _Pair(_Strict):
    label: str
    value: str


class _Card(_Strict):
    title: str
    subtitle: str | None = None
    fields: list[_Pair] | None = Field(None, max_length=100)


class Components(_Strict):
    """Validates a result's card and quick replies."""

    card: _Card | None = None
    quick_replies: list[_Pair] | None = Field(None, max_length=100)
