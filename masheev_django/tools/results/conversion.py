"""Converts what a tool returned to the one form that is stored, shown and sent to the model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from django.utils import timezone
from pydantic.alias_generators import to_camel

from ...conf import exceeds, limits
from ...text import storable
from ..json_values import NotJson, deeper_than, json_size, json_text, portable_json, to_json_value
from ..time_zones import find_zone, localize_json, localize_text
from .cards import Card, Components, Labelled, card_json, labelled_json

logger = logging.getLogger("masheev.tools")

Display = Literal["text", "card", "silent"]
FAILED = "The tool failed."
_UNREADABLE = "The tool ran, but what it returned could not be read. Do not run it again for that reason."
_SHORTENED = "The tool ran. Its result was too long, so it was shortened; this is only the start:\n"


class Result(TypedDict):
    """A call's result as it is stored."""

    success: bool
    data: NotRequired[Any]
    error: NotRequired[str]
    display: NotRequired[Display]
    components: NotRequired[dict[str, Any]]
    events: NotRequired[dict[str, Any]]
    found: NotRequired[list[Sequence[int]]]  # by a knowledge search, as rows of the index
    page: NotRequired[dict[str, Any] | None]  # to which a client tool led; `None` if no page reported


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A result with more than data. `data` and `error` go to the model; the rest goes to the page."""

    _: KW_ONLY
    success: bool | None = None  # by default, whether there is no `error`
    data: Any = None
    error: object = None
    display: Display | None = None
    components: Mapping[str, Any] | None = None  # {"card": ..., "cards": ..., "quickReplies": ...}
    card: Card | None = None
    cards: Iterable[Card] | None = None  # shown side by side
    quick_replies: Labelled | None = None
    events: Mapping[str, Any] | list[str] | None = None  # DOM event names, each with its `detail`


def failure(text: object) -> Result:
    """Builds the result of a call that failed."""
    return _limit_size({"success": False, "error": localize_text(storable(str(text))) or FAILED})


def client_result(value: Any, time_zone: str = "") -> Result:
    """Converts a page's or a program's answer, with its times in the named zone."""
    if deeper_than(value, limits().json_depth):
        return {"success": not _reports_failure(value), "data": _UNREADABLE}
    with timezone.override(find_zone(time_zone)):
        return _limit_size(localize_json(_from_json(portable_json(value))))


def server_result(value: Any) -> Result:
    """Converts a server tool's return value. It has run, so a fault in the value does not fail it."""
    if isinstance(value, Card):
        value = ToolResult(card=value)
    elif isinstance(value, list | tuple) and value and all(isinstance(item, Card) for item in value):
        value = ToolResult(cards=value)
    if isinstance(value, ToolResult):
        return _limit_size(localize_json(_from_tool_result(value)))
    try:
        return _limit_size(localize_json(_from_json(to_json_value(value))))
    except NotJson:
        logger.exception("A tool's result is not JSON.")
        return {"success": not _reports_failure(value), "data": _UNREADABLE}


def model_text(result: Result) -> str:
    """Returns the text that the model reads for a result."""
    data = result.get("data")
    if data is None:
        data = _cards_of(result) or None
    text = "" if data is None else data if isinstance(data, str) else json_text(data)
    if not result["success"]:
        return f"Error: {result.get('error', FAILED)}\n{text}".rstrip()
    return text if text.strip() else "The tool ran and returned nothing."


def _cards_of(result: Result) -> dict[str, Any]:
    return {name: part for name, part in result.get("components", {}).items() if name in ("card", "cards")}


def _reports_failure(value: Any) -> bool:
    return isinstance(value, dict) and value.get("success") is False


def _from_json(value: Any) -> Result:
    """Takes what fits the shape of a result. Everything else stays in the data."""
    if not isinstance(value, dict) or not isinstance(value.get("success"), bool):
        return {"success": True} if value is None else {"success": True, "data": value}
    optional = ("data", "error", "display", "components")
    rest = {key: item for key, item in value.items() if item is not None or key not in optional}
    result: Result = {"success": rest.pop("success")}
    if not result["success"]:
        result["error"] = (isinstance(rest.get("error"), str) and rest.pop("error")) or FAILED
    if rest.get("display") in get_args(Display):
        result["display"] = rest.pop("display")
    if isinstance(rest.get("components"), dict):
        given = rest.pop("components")
        if components := Components.model_validate(given).wire():
            result["components"] = components
        if _cards_of(result):
            result.setdefault("display", "card")
        unshown = (name for name, part in given.items() if part not in (None, []))
        if others := {name: given[name] for name in unshown if to_camel(name) not in components}:
            rest["components"] = others
    if rest:
        result["data"] = rest["data"] if rest.keys() == {"data"} else rest
    return result


def _from_tool_result(given: ToolResult) -> Result:
    error = None if given.error is None else storable(str(given.error))
    outcome = {"success": not error if given.success is None else bool(given.success), "error": error}
    try:
        outcome["data"] = to_json_value(given.data)
    except NotJson:
        logger.exception("A tool's result is not JSON.")
        outcome["data"] = _UNREADABLE
    try:
        shown = {"display": given.display, "components": _components(given)}
        events = to_json_value(
            dict.fromkeys(given.events) if isinstance(given.events, list) else given.events
        )
    except (ValueError, TypeError, LookupError, AttributeError):
        logger.exception("A tool's components or events cannot be shown.")
        return _from_json(outcome)
    result = _from_json(outcome | shown)
    if events and isinstance(events, dict):
        result["events"] = events
    return result


def _components(given: ToolResult) -> dict[str, Any]:
    components = dict(given.components or {})
    if card := given.card or components.get("card"):
        components["card"] = card_json(card)
    if cards := given.cards or components.get("cards"):
        components["cards"] = list(map(card_json, cards))
    if replies := given.quick_replies or components.get("quickReplies"):
        components["quickReplies"] = labelled_json(replies)
    return Components.model_validate(to_json_value(components)).wire()


def _limit_size(result: Result) -> Result:
    """Shortens a result that is larger than `LIMITS["RESULT_BYTES"]`."""
    limit = limits().result_bytes
    if limit is None or not exceeds(json_size(result), limit):
        return result
    shown = {key: value for key, value in result.items() if key in ("display", "components", "events")}
    kept = {"success": result["success"]} | (shown if json_size(shown) <= limit // 2 else {})
    key = "data" if result["success"] else "error"
    text = model_text(result).removeprefix("" if result["success"] else "Error: ")
    if json_size(kept | {key: text}) > limit:
        text = _SHORTENED + text[:limit]
    # Escapes and wide characters take several bytes each, so the first cut may not be enough.
    while (size := json_size(kept | {key: text})) > limit and len(text) > len(_SHORTENED):
        text = text[: max(len(_SHORTENED), len(text) * limit // size)]
    return cast(Result, kept | {key: text})
