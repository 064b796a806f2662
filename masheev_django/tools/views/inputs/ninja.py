"""Finds a django-ninja operation's inputs, from the JSON Schema of the models that validate them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import WithJsonSchema
from rest_framework.fields import empty

from .... import compat
from ...schemas.subschemas import Schema, inline_references
from ..routes import METHODS, Route, UnusableView
from .defaults import Slot, schema_slots
from .fields import Input, not_null
from .source import Source

_TYPES = {"integer": int, "number": float, "boolean": bool, "string": str, "array": list, "object": dict}
_BY_CREDENTIAL = {"HttpAuthBase", "APIKeyHeader", "APIKeyQuery"}


class NinjaOperation:
    """Inspects the operation that a route has for one method."""

    def __init__(self, route: Route, method: str) -> None:
        # Operations that share a path share a view, and each has a URL name of its own.
        every = compat.ninja_operations(route.view)
        name = route.name.rpartition(":")[2]
        named = [each for each in every if name == (getattr(each, "url_name", "") or each.view_func.__name__)]
        self.methods = [each for each in METHODS if any(each in one.methods for one in named or every)]
        self.can_get = any("GET" in each.methods and method not in each.methods for each in every)
        self._operation = next((each for each in every if method in each.methods), every[0])
        self._parts = compat.ninja_parameter_models(self._operation)
        self.function = self._operation.view_func
        self.takes_json = "form" not in self._parts
        # The body is one argument, such as a list, and not an object of them.
        self.body_argument = ""

    @property
    def needs_sign_in(self) -> bool:
        kinds = self._auth_kinds()
        return bool(kinds) and all(
            any(name.startswith("SessionAuth") for name in each) or each & _BY_CREDENTIAL for each in kinds
        )

    def check_reachable(self) -> None:
        if (kinds := self._auth_kinds()) and all(each & _BY_CREDENTIAL for each in kinds):
            raise UnusableView(
                "it takes only a token or a key, which is not kept; add django_auth to its auth="
            )
        for source in ("header", "file"):
            if required := [name for name, each in self._inputs_from(source).items() if each.required]:
                raise UnusableView(f"it requires the {source} {required[0]!r}, which a tool cannot send")

    def path_types(self) -> dict[str, Any]:
        return {name: each.type for name, each in self._inputs_from("path").items()}

    def query_inputs(self) -> dict[str, Input]:
        return self._inputs_from("query")

    def inputs(self) -> dict[str, Input]:
        return self.query_inputs() | self._inputs_from("form") | self._body_inputs()

    def slots(self) -> dict[str, Slot]:
        """Returns the fields, with the defaults that the operation may store."""
        code = Source(self.function)
        if code.mentions("exclude_unset") or any(map(compat.is_ninja_patch_dict, self._parts.values())):
            return {}
        body = self._slots_from("body")
        if len(body) == 1 and (whole := next(iter(body.values()))).kind == "object":
            body = whole.parts
        query = {name: replace(slot, is_option=True) for name, slot in _flat(self._slots_from("query"))}
        slots = query | dict(_flat(self._slots_from("form"))) | body
        if code.mentions("exclude_none"):
            slots |= {
                name: replace(slot, default=empty) for name, slot in slots.items() if slot.default is None
            }
        return slots

    def _slots_from(self, source: str) -> dict[str, Slot]:
        return schema_slots(self._schema(source), self._schema(source, by_alias=False))

    def _auth_kinds(self) -> list[set[str]]:
        return [{cls.__name__ for cls in type(each).__mro__} for each in self._operation.auth_callbacks]

    def _inputs_from(self, source: str) -> dict[str, Input]:
        return dict(_flattened(self._schema(source), required=True))

    def _body_inputs(self) -> dict[str, Input]:
        schema = self._schema("body")
        if len(schema.get("properties", ())) == 1:  # which ninja reads from the whole body
            [(name, whole)] = schema["properties"].items()
            if "properties" in not_null(whole):
                return _inputs(not_null(whole))
            self.body_argument = name
        return _inputs(schema)

    def _schema(self, source: str, *, by_alias: bool = True) -> Schema:
        model = self._parts.get(source)
        return inline_references(model.model_json_schema(by_alias=by_alias)) if model else {}


def _flat(slots: dict[str, Slot]) -> Iterator[tuple[str, Slot]]:
    for name, slot in slots.items():
        yield from _flat(slot.parts) if slot.kind == "object" else [(name, slot)]


def _flattened(schema: Schema, *, required: bool) -> Iterator[tuple[str, Input]]:
    """Yields the inputs of a query or a form, where a nested schema's fields stand beside the others."""
    for name, part in schema.get("properties", {}).items():
        is_required = required and name in schema.get("required", ())
        if "properties" in not_null(part):
            yield from _flattened(not_null(part), required=is_required)
        else:
            yield name, _input(part, required=is_required)


def _inputs(schema: Schema) -> dict[str, Input]:
    required = schema.get("required", ())
    return {
        name: _input(part, required=name in required) for name, part in schema.get("properties", {}).items()
    }


def _input(schema: Schema, *, required: bool) -> Input:
    """Converts only to JSON's own types. The operation validates, so that its validators run once."""
    part = not_null(schema)
    kind = Annotated[_TYPES.get(part.get("type", ""), Any), WithJsonSchema(part)]  # type: ignore[valid-type]
    return Input(
        kind,
        required,
        schema.get("description", ""),
        nullable=part is not schema,
        label=schema.get("title", "").capitalize(),
        secret=part.get("format") == "password",
    )
