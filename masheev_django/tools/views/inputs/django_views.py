"""Finds the inputs of a function view or one of Django's class-based views, and whether it shows a form."""

import ast
import inspect
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.template import TemplateDoesNotExist
from django.template.loader import select_template
from django.views.generic.base import RedirectView, TemplateResponseMixin
from django.views.generic.edit import BaseCreateView, BaseDeleteView, BaseUpdateView, FormMixin
from django.views.generic.list import MultipleObjectMixin

from .... import compat
from ..routes import METHODS, Route, UnusableView
from .drf import filterset_inputs
from .fields import Input, form_inputs, formset_input
from .source import Source, get_may_write, own_methods

_FORMS = (forms.BaseForm, forms.BaseFormSet)


class DjangoView:
    """Inspects a view that belongs to no API framework."""

    def __init__(self, route: Route, method: str) -> None:
        self._route, self._method = route, method
        self._sources = [] if route.view_class else list(Source(route.view).with_helpers())
        # A function may do no more than call a class-based view.
        delegates = [each for source in self._sources for each in source.view_classes()]
        self._class = route.view_class or (delegates[0] if len(delegates) == 1 else None)

    @property
    def methods(self) -> list[str]:
        allowed = self._route.class_methods() or compat.allowed_methods(self._route.view) or METHODS
        return [method for method in METHODS if method in allowed]

    @property
    def is_generic(self) -> bool:
        """Tells whether it is one of Django's form views, whose GET surely changes nothing."""
        return issubclass(self._class or object, FormMixin) or hasattr(self._class, "get_formset")

    @property
    def edits(self) -> bool:
        return issubclass(self._class or object, BaseUpdateView)

    @cached_property
    def sends_on_get(self) -> bool:
        """Tells whether a GET may send mail or start a task."""
        methods = own_methods(self._class or object, "dispatch", "get", "get_context_data", "get_object")
        return any(source.sends_on_get() for source in (*self._sources[:1], *methods))

    @property
    def can_get(self) -> bool:
        """Tells whether a GET is handled apart from a change. A function that never asks would act on it."""
        if "GET" not in self.methods:
            return False
        return (
            not get_may_write(self._class) if self._class else any(s.reads("method") for s in self._sources)
        )

    @cached_property
    def draws_page(self) -> bool:
        sources = (*self._sources, *own_methods(self._class or object, "get"))
        renders = any(each.mentions("render") or each.mentions("TemplateResponse") for each in sources)
        return renders or issubclass(self._class or object, TemplateResponseMixin)

    @property
    def template_names(self) -> list[str]:
        """The names under which its page's template is looked for, if it plainly has only one page."""
        if not self._class:
            names = {name for source in self._sources for name in source.template_names()}
            return list(names) if len(names) == 1 else []
        with suppress(ImproperlyConfigured, AttributeError):
            if not any(own_methods(self._class, "get_template_names")):
                return list(self._instance.get_template_names())
        return []

    def starts_filled(self, form_classes: list[Any]) -> bool:
        """Tells whether the form may start with stored values, which a partial post would erase."""
        if issubclass(self._class or object, BaseCreateView):
            return False
        if any(issubclass(each, forms.BaseModelForm) for each in form_classes):
            return True
        sources = [
            *self._sources[:1],
            *(source for each in form_classes for source in own_methods(each, "__init__")),
        ]
        has_own_initial = any(own_methods(self._class or object, "get_initial"))
        return has_own_initial or any(source.mentions("initial") for source in sources)

    def may_show_form(self, *, takes_form: bool) -> bool:
        """Tells whether a GET is worth trying. A function that never looks at the method would act on it."""
        if "GET" not in self.methods:
            return False
        if self._class:
            if get_may_write(self._class) or issubclass(self._class, RedirectView):
                return False
            if self.is_generic or takes_form:
                return not self._is_delete_without_page()
            posts_by_get = any(each.calls_own("get") for each in own_methods(self._class, "post"))
            return self.draws_page and not posts_by_get
        if self.sends_on_get and not (takes_form or self.draws_page):
            return False
        return takes_form or any(each.reads("method") or each.tests("POST") for each in self._sources)

    def form_classes(self) -> list[Any]:
        """Returns the forms and formsets that the view binds to this method's data."""
        data = "GET" if self._method == "GET" else "POST"
        if data == "POST" and self.is_generic:
            return self._generic_forms()
        handlers = () if data == "GET" else ("dispatch", self._method.lower())
        sources = self._sources or own_methods(self._class or object, *handlers)
        found = [
            each for source in sources for each in source.classes_given(data) if issubclass(each, _FORMS)
        ]
        if not found and data == "GET" and self.is_generic and self._binds_query():
            return self._generic_forms()
        return list(dict.fromkeys(found))

    def list_inputs(self) -> dict[str, Input]:
        """Returns the filters and the page of a list."""
        if self._method != "GET" or not self._class:
            return {}
        inputs = filterset_inputs(getattr(self._instance, "filterset_class", None))
        if isinstance(self._instance, MultipleObjectMixin) and self._instance.paginate_by:
            inputs.setdefault(self._instance.page_kwarg, Input(int))
        return inputs

    def demanded_keys(self) -> list[str]:
        """Lists what the view reads as `request.POST["key"]`, and so fails without."""
        sources = self._sources[:1] or own_methods(self._class or object, "post")
        return [key for source in sources for key in source.keys("POST", ast.Load)]

    @cached_property
    def _instance(self) -> Any:
        assert self._class
        view = self._class(**self._route.view_initkwargs)
        view.object = None
        return view

    def _binds_query(self) -> bool:
        methods = own_methods(self._class or object, "get_form_kwargs", "get_form")
        return any(source.passes_whole("GET") for source in methods)

    def _generic_forms(self) -> list[Any]:
        view = self._instance
        try:
            form = view.get_form_class() if isinstance(view, FormMixin) else view.get_formset()
        except Exception as error:
            raise UnusableView(
                f"its form cannot be found without a real request ({error!r}); name it with params="
            ) from error
        if not (inspect.isclass(form) and issubclass(form, _FORMS)):
            raise UnusableView("it has no single form; describe its input with params=")
        named = (each for source in own_methods(type(view)) for each in source.classes_given("POST"))
        return [form, *(each for each in dict.fromkeys(named) if issubclass(each, forms.BaseFormSet))]

    def _is_delete_without_page(self) -> bool:
        if not issubclass(self._class or object, BaseDeleteView):
            return False
        with suppress(ImproperlyConfigured, AttributeError):  # its name may depend on the object
            try:
                select_template(self._instance.get_template_names())
            except TemplateDoesNotExist:
                return True
        return False


def inputs_of_forms(classes: list[Any]) -> dict[str, Input]:
    """Returns the inputs of a view's forms and formsets."""
    formsets = [each for each in classes if issubclass(each, forms.BaseFormSet)]
    plain = [each for each in classes if each not in formsets]
    inputs: dict[str, Input] = {}
    for form in plain:
        inputs |= form_inputs(form.base_fields)
        added = (name for name in _added_fields(form) if name not in form.base_fields)
        inputs |= dict.fromkeys(added, Input(str, description="Only if the page's form has this field"))
    if len(plain) > 1:  # a request may be meant for only one of them
        inputs = {name: replace(each, required=False) for name, each in inputs.items()}
    for formset in formsets:
        inputs["rows" if len(formsets) == 1 else f"{formset.get_default_prefix()}_rows"] = formset_input(
            formset
        )
    return inputs


def is_dynamic(form: Any) -> bool:
    """Tells whether a form class may have other fields than it declares."""
    return any(source.reads("fields") for source in own_methods(form))


def as_on_page(described: Input, *, edits: bool) -> Input:
    """Makes an input optional where the page will supply its value."""
    if (field := described.field) is None:
        return described
    supplied = edits or field.initial is not None or described.is_hidden
    return replace(
        described, required=described.required and not supplied, nullable=edits and not field.required
    )


def _added_fields(form: Any) -> list[str]:
    return [key for source in own_methods(form) for key in source.keys("fields", ast.Store)]
