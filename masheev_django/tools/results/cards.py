"""The cards and quick replies that a result may show."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from django.db.models.fields.files import FieldFile
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ...protocol.shapes import Shape

logger = logging.getLogger("masheev.tools")

T = TypeVar("T")

# {label: value}, [(label, value)], [{"label": ..., "value": ...}], or [text] for both
Labelled = Mapping[Any, Any] | Iterable[Any]

_MOST_ITEMS = 100


@dataclass(frozen=True, slots=True)
class Card:
    """A small table in the chat, with a link, an image and buttons if you like. Its text stays text."""

    title: object
    subtitle: object = None
    fields: Labelled = ()
    _: KW_ONLY
    url: object = None  # where its title leads
    image: object = None  # an address, or an `ImageField`'s file
    actions: Labelled = ()  # each {"label", "url"}, or {"label", "value"} to send a message


def card_json(card: Card | Mapping[str, Any]) -> dict[str, Any]:
    """Converts a card, or a dictionary of its fields, to the JSON that the page is sent."""
    given = card if isinstance(card, Mapping) else {name: getattr(card, name) for name in Card.__slots__}
    texts = {name: _text(given.get(name)) for name in ("title", "subtitle", "url", "image")}
    return texts | {name: labelled_json(given.get(name) or ()) for name in ("fields", "actions")}


def labelled_json(items: Labelled) -> list[dict[str, str | None]]:
    """Converts a card's fields or actions, or quick replies, to a list of labels and values."""
    entries = map(_entry, items.items() if isinstance(items, Mapping) else items)
    return [{name: _text(entry.get(name)) for name in ("label", "value", "url")} for entry in entries]


def _entry(item: Any) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return item
    label, value = item if isinstance(item, tuple | list) else (item, item)
    return {"label": label, "value": value}


def _text(value: object) -> str | None:
    if isinstance(value, FieldFile):
        return value.url if value else None
    return None if value is None else str(value)


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        [problem, *_] = error.errors(include_url=False, include_input=False)
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        logger.warning("A part of a tool's cards or quick replies is not shown. %s", cause)
        return None


def _first_items(items: Any) -> Any:
    if not isinstance(items, list) or len(items) <= _MOST_ITEMS:
        return items
    logger.warning("Only the first %s of a tool's cards, fields or buttons are shown.", _MOST_ITEMS)
    return items[:_MOST_ITEMS]


def _checked_address(address: str) -> str | None:
    """A client will link to it, so it must not be able to run code."""
    if urlsplit(address).scheme not in ("", "http", "https", "mailto", "tel"):
        raise ValueError("an address must be a path, or start with http, https, mailto or tel")
    return address or None


# What is wrong with one part of a card costs only that part.
_Optional = Annotated[T | None, WrapValidator(_or_none)]
_Items = _Optional[
    Annotated[
        list[_Optional[T]],
        BeforeValidator(_first_items),
        AfterValidator(lambda items: [item for item in items if item] or None),
    ]
]
_Address = _Optional[Annotated[str, AfterValidator(_checked_address)]]
_Value = Annotated[
    str,
    BeforeValidator(lambda value: "" if value is None else str(value) if isinstance(value, bool) else value),
]


class _Part(Shape):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Pair(_Part):
    label: str
    value: _Value = ""


class _Action(_Part):
    label: str
    url: _Address = None
    value: str | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.url or self.value):
            raise ValueError("an action needs a url or a value")
        return self


class _Card(_Part):
    title: str
    subtitle: _Optional[str] = None
    fields: _Items[_Pair] = None
    url: _Address = None
    image: _Address = None
    actions: _Items[_Action] = None


class Components(_Part):
    """Keeps whatever can be shown of a result's cards and quick replies."""

    card: _Optional[_Card] = None
    cards: _Items[_Card] = None
    quick_replies: _Items[_Pair] = None
