"""Completes a PUT with the present values of what the model left out, which defaults would else replace."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from rest_framework.fields import empty

from ..exceptions import ToolError
from ..json_values import to_json_value
from ..running.atomic import undoable
from .browsing import Browser, Exchange
from .endpoint import Endpoint
from .inputs.defaults import COMPUTED, Slot, meaning_of, serializer_slots
from .pages.encoding import form_encoded

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class Completed(NamedTuple):
    data: dict[str, Any]  # to send, by the view's names
    kept: frozenset[str] = frozenset()  # the names whose values are the present ones


def fetch_present(browser: Browser, endpoint: Endpoint, parsed: dict[str, Any]) -> Exchange | None:
    """GETs the call's own URL, leaving no trace, unless that may do more than show the object."""
    if not endpoint.can_get or endpoint.sends_when_fetched:
        return None
    query = {name: value for name, value in endpoint.data(parsed).items() if name in endpoint.query_names}
    with undoable() as undo:
        present = browser.send("GET", endpoint.route.locate(parsed), form_encoded(query, {}), on_trial=True)
        undo()
    return present


def serializer_of(present: Exchange) -> Any:
    return getattr(getattr(present.response, "data", None), "serializer", None)


def completed(endpoint: Endpoint, parsed: dict[str, Any], present: Exchange | None) -> Completed:
    """Returns what a PUT must send. Raises `ToolError` if it would reset a value that is not known."""
    data = endpoint.data(parsed)
    if present and (present.status in (404, 410) or (present.status == 200 and present.body is None)):
        return Completed(data)  # there is nothing to lose, and it may create
    named = _ANY.dump_python(endpoint.data(parsed, only_named=True), by_alias=True, exclude_unset=True)
    slots, shown = endpoint.replaced, _shown(endpoint, present, named)
    merger = _Merger(as_form=not endpoint.takes_json)
    if shown and present and (serializer := serializer_of(present)):
        # This visitor's serializer may have fields that the one from which the tool was made lacks.
        own = serializer_slots(serializer, as_form=merger.as_form) if endpoint.drf else {}
        slots = {name: replace(slot, is_option=True) for name, slot in own.items()} | slots
        for name, each in getattr(serializer, "fields", {}).items():
            if name in slots and slots[name].meaning not in (None, meaning_of(each)):
                shown.pop(name, None)  # such as a label, or a key with most of it masked
    sent = to_json_value(data)
    merged = merger.merge(slots, sent, named, shown, "")
    if merger.unknown:
        raise ToolError(_refusal(endpoint, merger.unknown, present))
    changed = {name: value for name, value in merged.items() if value != sent.get(name, empty)}
    kept = (
        name for name in merged.keys() - named.keys() if name in slots and slots[name].default is not empty
    )
    return Completed(data | changed, frozenset(kept))


def _shown(endpoint: Endpoint, present: Exchange | None, named: dict[str, Any]) -> dict[str, Any]:
    if present is None or present.status != 200:
        return {}
    if isinstance(body := present.body, list) and endpoint.ninja and endpoint.ninja.body_argument:
        return {endpoint.ninja.body_argument: body}
    if not isinstance(body, dict):
        return {}
    # The body, and not the URL, may say which object is meant.
    is_another = any(str(named[key]) != str(body[key]) for key in {"id", "pk"} & named.keys() & body.keys())
    return {} if is_another else dict(body)


class _Merger:
    """Merges present values into a request's, and lists those that it needed and lacked."""

    def __init__(self, *, as_form: bool) -> None:
        self.as_form = as_form
        self.unknown: list[str] = []

    def merge(
        self, slots: dict[str, Slot], sent: dict[str, Any], named: Any, shown: Any, path: str
    ) -> dict[str, Any]:
        merged = dict(sent)
        for name, slot in slots.items():
            present = _value_in(shown, name, slot)
            if name in named:
                merged[name] = self._merge_named(slot, sent[name], named[name], present, path + name)
            elif slot.default is not empty and present != sent.get(name, slot.default):
                with suppress(LookupError):
                    merged[name] = self._as_input(slot, present)
                    continue
                if not (slot.is_option and present is empty):
                    self.unknown.append(path + name)
        return merged

    def _merge_named(self, slot: Slot, sent: Any, named: Any, present: Any, path: str) -> Any:
        if present is None:  # so it is new
            return sent
        if isinstance(sent, dict):
            return self.merge(slot.parts, sent, named, present, f"{path}.")
        if isinstance(sent, list) and slot.item:
            # Nothing says which old item a new one stands for, so a default is safe only if all hold it.
            old = present if isinstance(present, list) else [empty]
            for name, part in slot.item.parts.items():
                is_left_out = any(isinstance(each, dict) and name not in each for each in named)
                is_held = all(_value_in(each, name, part) == part.default for each in old)
                if part.default is not empty and is_left_out and not is_held:
                    self.unknown.append(f"{path}[].{name}")
        return sent

    def _as_input(self, slot: Slot, value: Any) -> Any:
        """Returns a present value as a request gives it. Raises `LookupError` if it cannot stand for it."""
        kind = "object" if isinstance(value, dict) else "list" if isinstance(value, list) else "scalar"
        if value is empty or (value is not None and slot.kind not in ("any", kind)):
            raise LookupError
        is_no_field = value is None or (value == [] and slot.default is not COMPUTED)
        if self.as_form and (is_no_field or kind == "object"):
            raise LookupError
        if kind == "list" and slot.item:
            return [self._as_input(slot.item, each) for each in value]
        if not (kind == "object" and slot.parts):
            return value
        values = ((name, part, _value_in(value, name, part)) for name, part in slot.parts.items())
        return {
            name: self._as_input(part, each)
            for name, part, each in values
            if each is not empty or part.default is not empty
        }


def _value_in(shown: Any, name: str, slot: Slot) -> Any:
    return shown.get(name, shown.get(slot.other_name, empty)) if isinstance(shown, dict) else empty


def _refusal(endpoint: Endpoint, unknown: list[str], present: Exchange | None) -> str:
    why = f" (it answered {present.status})" if present and present.status != 200 else ""
    start = f"Nothing was sent. The site resets what is left out, and did not show the present values{why}."
    needed = []
    for path in unknown:
        name = path.partition(".")[0].removesuffix("[]")
        if not (parameter := endpoint.parameter_for(name)):
            return f"{start} This tool cannot give {name}, so the change must be made on the site."
        needed.append(parameter + path.removeprefix(name))
    return f"{start} Also give: {', '.join(needed)}. Ask the user for any that you do not know."
