"""Finds the inputs of one method of one URL, and parses a call's arguments for it."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.urls import URLResolver
from django.urls.converters import IntConverter, UUIDConverter
from pydantic import BaseModel, create_model
from rest_framework.fields import empty
from rest_framework.serializers import BaseSerializer
from selectolax.lexbor import SelectolaxError

from ... import compat
from ...conf import config
from ..declaring.docstrings import read_docstring
from ..declaring.source_code import SourceCode
from ..schemas.parameters import Parameters, record_type
from ..schemas.subschemas import Schema, inline_references
from ..time_zones import argument_zone
from .identity import accepting_tokens, is_token_class
from .inputs.defaults import Slot, schema_slots, serializer_slots
from .inputs.django_views import DjangoView, as_on_page, inputs_of_forms, is_dynamic
from .inputs.drf import DrfView, is_drf
from .inputs.fields import Input, is_password, password_refusal, sendable, serializer_inputs
from .inputs.ninja import NinjaOperation
from .inputs.sign_in import is_guarded
from .inputs.source import own_methods
from .options import ViewOptions
from .pages.templates import rival_buttons
from .pages.text import check_selector
from .routes import UnusableView, find_route

_CONVERTED = {IntConverter: int, UUIDConverter: UUID}


class Arguments(dict[str, Any]):
    """A call's parsed arguments."""

    defaulted: frozenset[str] = frozenset()  # those that the model left out


class Endpoint:
    """One method of one URL, with its parameters and description. Making one raises `UnusableView`."""

    def __init__(self, resolver: URLResolver, url_name: str, options: ViewOptions) -> None:
        self.options, self.method = options, options.method
        self.route = route = find_route(resolver, url_name)
        self.drf = DrfView(route, self.method) if is_drf(route.view) else None
        self.ninja = NinjaOperation(route, self.method) if compat.ninja_operations(route.view) else None
        self.api = self.drf or self.ninja
        self._function = self.ninja.function if self.ninja else route.view
        self.code = SourceCode(route.view_class or self._function)
        self._view = DjangoView(route, self.method)
        if self.method not in (methods := (self.api or self._view).methods):
            raise UnusableView(f"the view does not take {self.method}; set method= to {' or '.join(methods)}")
        self._forms = self._form_classes()
        self.form_prefix: str | None = (
            getattr(self._forms[0], "prefix", None) if len(self._forms) == 1 else None
        )
        # Where the form is shown. A browser sends back whatever the visitor did not change in it.
        self.form_page = find_route(resolver, options.form_page) if options.form_page else None
        if not self.form_page and self._may_show_form():
            self.form_page = route
        self.is_page_known = bool(options.form_page) or self._view.is_generic
        has_model_form = any(issubclass(each, forms.BaseModelForm) for each in self._forms)
        may_start_filled = self.form_page or has_model_form
        self.edits = self._view.edits or bool(may_start_filled and self._view.starts_filled(self._forms))

        self.inputs: dict[str, Input] = {}  # by the view's names for them
        self._renamed: dict[str, str] = {}
        self._url = self._url_inputs()
        self.parameters = Parameters(self._model_shape() if options.has_model else self._record_shape())
        self._check()
        docstring = read_docstring(self._docstring(), {*self.names, "request"})
        docstring.describe_parameters(self.parameters.schema)
        self.description = docstring.description

    @property
    def names(self) -> list[str]:
        return list(self.parameters.schema["properties"])

    @cached_property
    def needs_sign_in(self) -> bool:
        """Tells whether the view plainly refuses anonymous visitors."""
        return bool(self.api and self.api.needs_sign_in) or is_guarded(self.route, self.method)

    @cached_property
    def sends_when_fetched(self) -> bool:
        """Tells whether fetching the form or the object may send mail or start a task."""
        if self.api:
            view_class = self.route.view_class or object
            return any(each.sends_on_get() for each in own_methods(view_class, "get", "retrieve"))
        return DjangoView(self.form_page or self.route, "GET").sends_on_get

    @property
    def can_get(self) -> bool:
        return (self.api or self._view).can_get

    @cached_property
    def replaced(self) -> dict[str, Slot]:
        """The fields of a PUT, with the defaults that the view or `params` give those that are left out."""
        if self.method != "PUT":
            return {}
        params, as_form = self.options.params, not self.takes_json
        slots = self.ninja.slots() if self.ninja else {}
        is_partial = bool(self.drf and self.drf.keeps_what_is_left_out)
        if params and issubclass(params, BaseSerializer) and not is_partial:
            slots |= serializer_slots(params(), as_form=as_form)
        if self.drf and not is_partial:
            with suppress(Exception):  # `params` stands in for a serializer that needs a real request
                slots |= serializer_slots(self.drf.serializer(), as_form=as_form)
        if self.options.has_model and not (self.drf and self.drf.only_creates):
            is_described = bool(slots or self.ninja or is_partial)
            for name, slot in schema_slots(inline_references(params.model_json_schema())).items():
                if slot.default is None and is_described:  # it is not sent, so the view's own default counts
                    slot = replace(slot, default=slots.get(name, Slot()).default)
                if name not in self._url:
                    slots[name] = slot.over(slots.get(name))
        return slots

    @cached_property
    def may_reset(self) -> bool:
        """Tells whether a call may need the present values. A DRF view can choose a serializer by user."""
        by_user = self.method == "PUT" and self.drf and not self.drf.keeps_what_is_left_out
        return bool(by_user) or any(slot.has_defaults for slot in self.replaced.values())

    def parameter_for(self, name: str) -> str | None:
        """Returns the parameter by which the model gives the view's field of this name, if it can."""
        parameter = f"new_{name}" if name in self._url else name
        return parameter if parameter in self.names else None

    @cached_property
    def query_names(self) -> set[str]:
        """The arguments that go in the query even when there is a body."""
        return set(self.ninja.query_inputs()) if self.ninja else set()

    @property
    def form_fields(self) -> dict[str, forms.Field]:
        return {name: each.field for name, each in self.inputs.items() if each.field}

    @property
    def takes_json(self) -> bool:
        if self.options.encoding:
            return self.options.encoding == "json"
        return self.api.takes_json if self.api else self.method != "POST"

    def problems(self) -> Iterator[str]:
        """Yields what only `check` looks for: what keeps some visitors out, and what the template shows."""
        names = self._view.template_names if self.form_page is self.route else []
        if names and not self.options.button and (buttons := rival_buttons(names)):
            yield f"its form has several named buttons; give button= one of {', '.join(map(repr, buttons))}"
        needed = (n for n, slot in self.replaced.items() if slot.default is not empty and not slot.is_option)
        if not self.can_get and (hidden := [name for name in needed if not self.parameter_for(name)]):
            yield (
                f"its PUT would reset {hidden[0]!r}, which no GET shows and the model cannot give; "
                "add it to fields= or params=, or use method='PATCH'"
            )
        if self.drf:
            shared = set(self.drf.view.authentication_classes) & set(config().authentication_classes)
            if any(map(is_token_class, shared)) and not accepting_tokens(self.route.view):
                yield (
                    "a decorator wraps its DRF view, so visitors with a token would be anonymous to it; "
                    "move the decorator onto the class with @method_decorator(..., name='dispatch')"
                )

    def can_post_unseen(self, parsed: dict[str, Any], *, page_broke: bool) -> bool:
        """Tells whether a call may be posted though the page showed no form, as nothing could be lost."""
        if self.options.form_page or self.options.button or self._view.edits:
            return False
        if page_broke and self._view.draws_page and not self._view.is_generic:
            return False  # it may be an edit, whose form would have held more
        if any(issubclass(each, forms.BaseFormSet) for each in self._forms):
            return False
        if not self.edits:
            return True
        declared = {name for name, each in inputs_of_forms(self._forms).items() if not each.is_file}
        return declared <= self.data(parsed).keys() and not any(map(is_dynamic, self._forms))

    def left_out(self, parsed: dict[str, Any]) -> list[str]:
        return [name for name in self.names if name not in parsed]

    def parse(self, arguments: dict[str, Any]) -> Arguments:
        read = self.parameters.parse(arguments, argument_zone())
        if isinstance(read, BaseModel):
            fields, named = type(read).model_fields, read.model_fields_set
            alias = {name: (fields[name].alias if name in fields else None) or name for name, _ in read}
            parsed = Arguments(
                (alias[name], value)
                for name, value in read
                if name in named or (value is not None and self.method != "PATCH")
            )
            parsed.defaulted = frozenset(alias[name] for name in alias.keys() - named)
        else:
            parsed = Arguments(read)
        self.route.locate(parsed)
        if self.form_page and self.form_page is not self.route:
            self.form_page.locate(parsed)
        return parsed

    def data(self, parsed: dict[str, Any], *, only_named: bool = False) -> dict[str, Any]:
        """Returns the arguments that go in the query or the body, by the view's names for them."""
        left_out = getattr(parsed, "defaulted", ()) if only_named else ()
        sent = {
            name: value for name, value in parsed.items() if name not in self._url and name not in left_out
        }
        return {self._renamed.get(name, name): value for name, value in sent.items()}

    def _form_classes(self) -> list[Any]:
        params = self.options.params
        if params and issubclass(params, forms.BaseForm | forms.BaseFormSet):
            return [params]
        if self.api or self.method == "DELETE":
            return []
        try:
            return self._view.form_classes()
        except UnusableView:
            if params:
                return []
            raise

    def _may_show_form(self) -> bool:
        if self.method != "POST" or self.api or self.takes_json:
            return False
        return self._view.may_show_form(takes_form=bool(self._forms or self.options.button))

    def _url_inputs(self) -> dict[str, Input]:
        known = self.drf.lookup_types() if self.drf else self.ninja.path_types() if self.ninja else {}
        inputs = {}
        for route in filter(None, (self.form_page, self.route)):
            variants = (route, *route.alternatives)
            for name, converter in (pair for each in variants for pair in each.converters.items()):
                kind = (
                    known.get(name, str)
                    if self.ninja or not converter
                    else _CONVERTED.get(type(converter), str)
                )
                is_shared = all(name in each.converters for each in variants)
                inputs[name] = Input(kind, is_shared, "" if is_shared else f"Give {route.argument_sets}")
        return inputs

    def _model_shape(self) -> Any:
        model = self.options.params
        for form in self._forms:  # for their labels and widgets
            self.inputs |= inputs_of_forms([form]) if issubclass(form, forms.BaseForm) else {}
        added: dict[str, Any] = {
            n: (each.type, ... if each.required else None)
            for n, each in self._url.items()
            if n not in model.model_fields
        }
        return create_model(model.__name__, __base__=model, **added)

    def _record_shape(self) -> Any:
        self.inputs = self._selected(self._found_inputs())
        self._renamed = {f"new_{name}": name for name in self.inputs if name in self._url}
        inputs = {f"new_{name}" if name in self._url else name: each for name, each in self.inputs.items()}
        return record_type({name: each.annotation for name, each in (self._url | inputs).items()})

    def _found_inputs(self) -> dict[str, Input]:
        params = self.options.params
        if params and issubclass(params, BaseSerializer):
            return serializer_inputs(params(), partial=self.method == "PATCH")
        if self.api and not params:
            return self.api.inputs()
        inputs = inputs_of_forms(self._forms)
        if self.method == "GET":
            inputs |= {} if params else self._view.list_inputs()
            return {name: each for name, each in inputs.items() if params or name not in self._url}
        if self.form_page:
            # A stored file counts for its field, but no page supplies a password.
            return {
                n: each if is_password(n, each) else as_on_page(each, edits=self.edits)
                for n, each in inputs.items()
            }
        if any(issubclass(each, forms.BaseModelForm) for each in self._forms):
            # It may edit a row, and with no form to start from, a field left out would be erased.
            return {
                name: each if each.is_file else replace(each, required=True, nullable=not each.required)
                for name, each in inputs.items()
            }
        return inputs

    def _selected(self, found: dict[str, Input]) -> dict[str, Input]:
        inputs, fields = sendable(found), self.options.fields
        if fields is None:
            # An edit's hidden fields are the page's, such as the revision that it started from.
            is_pages = self.edits and self.form_page
            return {n: each for n, each in inputs.items() if not (is_pages and each.is_hidden)}
        # A page may show fields that no class declares.
        is_open = self.form_page and (self.options.form_page or all(map(is_dynamic, self._forms)))
        for name in fields:
            if is_password(name, found.get(name) or Input(str)):
                raise password_refusal(name)
            if name not in inputs and (name in found or not is_open):
                raise UnusableView(
                    f"fields names {name!r}, but the view takes: {', '.join(inputs) or 'nothing'}"
                )
        missing = [name for name, each in inputs.items() if each.required and name not in fields]
        if missing and not (self.options.form_page or self.options.button):
            raise UnusableView(f"fields leaves out {missing[0]!r}, which the view requires")
        return {name: inputs.get(name) or Input(str) for name in fields}

    def _check(self) -> None:
        """Raises `UnusableView` for a tool that could never work, or never safely."""
        if self.ninja:
            self.ninja.check_reachable()
        if self.options.has_model:
            for name in _passwords(self.parameters.schema):
                raise password_refusal(name)
        if self.options.select:
            try:
                check_selector(self.options.select)
            except SelectolaxError:
                raise UnusableView(f"select is not a CSS selector: {self.options.select!r}") from None
        if self.method != "POST" or self.api:
            return
        is_partial = self.edits and (self.options.has_model or any(map(is_dynamic, self._forms)))
        has_rows = any(each.rows is not None for each in self.inputs.values())
        if not self.form_page and (is_partial or has_rows or self.options.button):
            raise UnusableView(
                "it needs its form's present values, but shows no form; name the page with form_page="
            )
        if not (self.inputs or self.options.params) and (keys := self._view.demanded_keys()):
            raise UnusableView(f"it reads {keys[0]!r} from the request; describe its input with params=")

    def _docstring(self) -> str:
        """Returns the view's own docstring, and not one that it inherits from a framework."""
        view_class = self.route.view_class
        handler = (self.drf and self.drf.action) or self.method.lower()
        for source in (vars(view_class).get(handler), view_class) if view_class else (self._function,):
            framework = getattr(source, "__module__", "").partition(".")[0] in ("django", "rest_framework")
            if source and source.__doc__ and not framework:
                return inspect.cleandoc(source.__doc__)
        return ""


def _passwords(schema: Schema) -> Iterator[str]:
    for name, part in schema.get("properties", {}).items():
        kind = bool if part.get("type") == "boolean" else str
        if is_password(name, Input(kind, secret=part.get("format") == "password")):
            yield name
    for part in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        yield from _passwords(part) if isinstance(part, dict) else ()
