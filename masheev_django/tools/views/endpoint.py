"""Finds the inputs of one method of one URL, and parses a call's arguments for it."""

import inspect
from dataclasses import replace
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.mixins import LoginRequiredMixin, PermissionRequiredMixin
from django.urls.converters import IntConverter, UUIDConverter
from django.views.generic.edit import BaseUpdateView, FormMixin
from django.views.generic.list import MultipleObjectMixin
from pydantic import BaseModel, create_model
from rest_framework.serializers import BaseSerializer

from ..declaring.docstrings import read_docstring
from ..declaring.source_code import SourceCode
from ..schemas.parameters import Parameters, record_type
from ..time_zones import argument_zone
from .inputs.drf import DrfView, filterset_inputs, is_drf
from .inputs.fields import Input, form_inputs, serializer_inputs
from .routes import METHODS, Route, UnusableView

_CONVERTED = {IntConverter: int, UUIDConverter: UUID}


class Endpoint:
    """One method of one URL, with its parameters and description."""

    def __init__(self, route: Route, method: str, params: Any, fields: list[str] | None) -> None:
        self.route, self.method = route, method
        self.code = SourceCode(route.view_class or route.view)
        self.drf = DrfView(route, method) if is_drf(route) else None
        if method not in (methods := self._methods()):
            raise UnusableView(f"the view does not take {method}; set method= to {' or '.join(methods)}")
        view_class = route.view_class or object
        # Such a view shows its form first, and a browser sends back whatever the visitor did not change.
        self.shows_form = method == "POST" and issubclass(view_class, FormMixin) and "GET" in self._methods()
        self.edits = issubclass(view_class, BaseUpdateView)
        self.form_fields: dict[str, forms.Field] = {}
        self.form_prefix: str | None = None
        self._renamed: dict[str, str] = {}
        url = self._url_inputs()
        if isinstance(params, type) and issubclass(params, BaseModel):
            added: dict[str, Any] = {n: each.type for n, each in url.items() if n not in params.model_fields}
            shape = create_model(params.__name__, __base__=params, **added)
        else:
            inputs = _select_fields(self._declared_inputs(params) if params else self._found_inputs(), fields)
            self._renamed = {f"new_{name}": name for name in inputs if name in url}
            inputs = {f"new_{name}" if name in url else name: each for name, each in inputs.items()}
            shape = record_type({name: each.annotation for name, each in (url | inputs).items()})
        self.parameters = Parameters(shape)
        docstring = read_docstring(self._docstring(), {*self.names, "request"})
        docstring.describe_parameters(self.parameters.schema)
        self.description = docstring.description

    @property
    def names(self) -> list[str]:
        return list(self.parameters.schema["properties"])

    def _docstring(self) -> str:
        """Returns the view's own docstring, and not one that it inherits from a framework."""
        view_class = self.route.view_class
        handler = (self.drf and self.drf.action) or self.method.lower()
        for source in (vars(view_class).get(handler), view_class) if view_class else (self.route.view,):
            framework = getattr(source, "__module__", "").partition(".")[0] in ("django", "rest_framework")
            if source and source.__doc__ and not framework:
                return inspect.cleandoc(source.__doc__)
        return ""

    @property
    def needs_sign_in(self) -> bool:
        """Tells whether the view plainly refuses anonymous visitors."""
        if self.drf:
            return self.drf.needs_sign_in
        return issubclass(self.route.view_class or object, LoginRequiredMixin | PermissionRequiredMixin)

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        parsed = self.parameters.parse(arguments, argument_zone())
        if isinstance(parsed, BaseModel):
            model, fields = parsed, type(parsed).model_fields
            parsed = {
                (fields[name].alias if name in fields else None) or name: value
                for name, value in model
                if name in model.model_fields_set or (value is not None and self.method != "PATCH")
            }
        self.route.locate(parsed)
        return dict(parsed)

    def data(self, parsed: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments that go in the query or the body, by the view's names for them."""
        sent = {name: value for name, value in parsed.items() if name not in self.route.converters}
        return {self._renamed.get(name, name): value for name, value in sent.items()}

    def _methods(self) -> list[str]:
        if not (view_class := self.route.view_class):
            return list(METHODS)
        actions = self.drf.actions if self.drf else {}
        allowed = self.route.view_initkwargs.get("http_method_names", view_class.http_method_names)
        handled = [name for name in allowed if name in actions or hasattr(view_class, name)]
        return [method for method in METHODS if method.lower() in handled]

    def _url_inputs(self) -> dict[str, Input]:
        known = self.drf.lookup_types() if self.drf else {}
        return {
            name: Input(_CONVERTED.get(type(converter), str) if converter else known.get(name, str), True)
            for name, converter in self.route.converters.items()
        }

    def _declared_inputs(self, params: Any) -> dict[str, Input]:
        if issubclass(params, BaseSerializer):
            return serializer_inputs(params(), partial=self.method == "PATCH")
        return self._form_inputs(params)

    def _found_inputs(self) -> dict[str, Input]:
        if self.drf:
            return self.drf.inputs()
        if not self.route.view_class:
            return {}
        view = self.route.view_class(**self.route.view_initkwargs)
        if self.method != "GET":
            return self._form_inputs(_form_class(view)) if isinstance(view, FormMixin) else {}
        inputs = filterset_inputs(getattr(view, "filterset_class", None))
        if isinstance(view, MultipleObjectMixin) and view.paginate_by:
            inputs.setdefault(view.page_kwarg, Input(int))
        return {name: each for name, each in inputs.items() if name not in self.route.converters}

    def _form_inputs(self, form: Any) -> dict[str, Input]:
        self.form_fields, self.form_prefix = form.base_fields, form.prefix
        inputs = form_inputs(self.form_fields)
        for name, each in inputs.items():
            field = self.form_fields[name]
            if self.shows_form:
                required = each.required and not self.edits and field.initial is None
                inputs[name] = replace(each, required=required, nullable=self.edits and not field.required)
            elif self.method != "GET" and issubclass(form, forms.BaseModelForm):
                # It may edit a row, and with no form to start from, a field left out would be erased.
                inputs[name] = replace(each, required=True, nullable=not field.required)
        return inputs


def _form_class(view: Any) -> Any:
    view.object = None
    try:
        form = view.get_form_class()
    except Exception as error:
        raise UnusableView(
            f"its form cannot be found without a real request ({error!r}); name it with params="
        ) from error
    if not hasattr(form, "base_fields"):
        raise UnusableView("it has no single form; describe its input with params=")
    return form


def _select_fields(inputs: dict[str, Input], fields: list[str] | None) -> dict[str, Input]:
    if fields is None:
        return inputs
    if unknown := [name for name in fields if name not in inputs]:
        raise UnusableView(
            f"fields names {unknown[0]!r}, but the view takes: {', '.join(inputs) or 'nothing'}"
        )
    if missing := [name for name, each in inputs.items() if each.required and name not in fields]:
        raise UnusableView(f"fields leaves out {missing[0]!r}, which the view requires")
    return {name: inputs[name] for name in fields}
