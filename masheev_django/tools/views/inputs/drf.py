"""Finds a DRF view's inputs: its serializer's fields, or a list's filters and pagination."""

from dataclasses import replace
from typing import Any, Literal

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from rest_framework import filters, mixins, pagination, permissions, serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from ..routes import METHODS, Route, UnusableView
from .fields import Input, form_input, key_type, serializer_inputs
from .source import Source, get_may_write, own_methods

_WRITES = ("create", "update", "partial_update")
_STRICT = (
    permissions.IsAuthenticated,
    permissions.IsAdminUser,
    permissions.DjangoModelPermissions,
    permissions.IsAuthenticatedOrReadOnly,
)


def is_drf(view: Any) -> bool:
    """Tells whether a URL's callback is a DRF view."""
    return isinstance(cls := getattr(view, "cls", None), type) and issubclass(cls, APIView)


class DrfView:
    """Inspects a DRF view, through an instance that is set up for an anonymous request."""

    def __init__(self, route: Route, method: str) -> None:
        self.method = method
        self.view = view = route.view_class(**route.view_initkwargs)
        self.actions: dict[str, str] = getattr(route.view, "actions", None) or {}
        self.action = view.action = self.actions.get(method.lower())
        request = HttpRequest()
        request.method = method
        view.request, view.args, view.kwargs, view.format_kwarg = Request(request), (), {}, None
        view.request.user = AnonymousUser()
        view.swagger_fake_view = True  # the flag by which views already recognise schema generation
        self._declared = route.view_initkwargs
        self.methods = [each for each in METHODS if each in route.class_methods()]
        # Whether a GET has a handler of its own, and so shows the object without changing it.
        get = self.actions.get("get", "get")
        self.can_get = "GET" in self.methods and get != self.action and not get_may_write(type(view), get)

    @property
    def takes_json(self) -> bool:
        return any(parser.media_type == "application/json" for parser in self.view.parser_classes)

    @property
    def needs_sign_in(self) -> bool:
        if type(self.view).get_permissions is not APIView.get_permissions:
            return False
        return any(self._refuses_anonymous(each()) for each in self.view.permission_classes)

    def _refuses_anonymous(self, permission: Any) -> bool:
        if isinstance(permission, permissions.AND | permissions.OR):
            sides = map(self._refuses_anonymous, (permission.op1, permission.op2))  # type: ignore[union-attr]
            return any(sides) if isinstance(permission, permissions.AND) else all(sides)
        if not isinstance(permission, _STRICT):
            return False
        try:  # a subclass may let some anonymous requests through
            return not permission.has_permission(self.view.request, self.view)
        except Exception:
            return True

    @property
    def model(self) -> Any:
        if (queryset := getattr(self.view, "queryset", None)) is not None:
            return queryset.model
        return getattr(getattr(getattr(self.view, "serializer_class", None), "Meta", None), "model", None)

    def lookup_types(self) -> dict[str, Any]:
        field = getattr(self.view, "lookup_field", "pk")
        return {getattr(self.view, "lookup_url_kwarg", None) or field: key_type(self.model, field)}

    def inputs(self) -> dict[str, Input]:
        if self.method == "DELETE":
            return {}
        if self.method != "GET":
            return self._body()
        if self.action == "list" or (not self.actions and isinstance(self.view, mixins.ListModelMixin)):
            return self._filters() | self._pagination()
        # An extra action may ignore the viewset's filters, and the model would then trust an unfiltered list.
        return self._pagination() if getattr(self.view, "detail", None) is False else {}

    @property
    def only_creates(self) -> bool:
        return self._leads_only_to("create")

    @property
    def keeps_what_is_left_out(self) -> bool:
        """Tells whether the handler plainly only creates, or updates as a PATCH does."""
        updates = own_methods(type(self.view), "update") if not self.actions else ()
        is_partial = any(each.sets_true("partial") for each in (*self._handlers, *updates))
        return is_partial or self._leads_only_to("partial_update") or self.only_creates

    @property
    def _handlers(self) -> list[Source]:
        return list(own_methods(type(self.view), self.action or self.method.lower()))

    def _leads_only_to(self, action: str) -> bool:
        called = {name for name in _WRITES if any(each.calls_own(name) for each in self._handlers)}
        return self.action == action or called == {action}

    def serializer(self) -> Any:
        """Builds the serializer that reads the body, if there is one. The site's code may raise anything."""
        view, chosen = self.view, self._serializer_class()
        return chosen and chosen(context={"request": view.request, "view": view, "format": None})

    def _body(self) -> dict[str, Input]:
        try:
            return serializer_inputs(self.serializer(), partial=self.method == "PATCH")
        except UnusableView:
            raise
        except Exception as error:
            raise UnusableView(
                f"its serializer cannot be built without a real request ({error!r}); "
                "describe its input with params="
            ) from error

    def _serializer_class(self) -> Any:
        view = self.view
        # `serializer_class` may describe the answer, so the one that the handler gives the data comes first.
        for handler in self._handlers:
            given = [
                each for each in handler.classes_given("data") if issubclass(each, serializers.Serializer)
            ]
            if len(given) == 1 and given[0] is not getattr(view, "serializer_class", None):
                return given[0]
        default = getattr(view, "serializer_class", None)
        try:
            chosen = view.get_serializer_class() if hasattr(view, "get_serializer_class") else default
        except AssertionError:  # DRF's way to say that there is none
            return None
        # An extra action inherits the viewset's serializer, which describes the object and not the action.
        inherited = chosen is default and "serializer_class" not in self._declared
        return None if self.actions and self.action not in _WRITES and inherited else chosen

    def _pagination(self) -> dict[str, Input]:
        paginator = getattr(self.view, "paginator", None)
        named: dict[Any, Any] = {}
        if isinstance(paginator, pagination.PageNumberPagination):
            named = {paginator.page_query_param: int, paginator.page_size_query_param: int}
        elif isinstance(paginator, pagination.LimitOffsetPagination):
            named = {paginator.limit_query_param: int, paginator.offset_query_param: int}
        elif isinstance(paginator, pagination.CursorPagination):
            cursor = Input(str, description="From the `next` or `previous` link of an earlier result")
            size = paginator.page_size_query_param
            return {paginator.cursor_query_param: cursor} | ({size: Input(int)} if size else {})
        return {name: Input(kind) for name, kind in named.items() if name}

    def _filters(self) -> dict[str, Input]:
        inputs: dict[str, Input] = {}
        for backend in (each() for each in getattr(self.view, "filter_backends", ())):
            if isinstance(backend, filters.SearchFilter):
                if searched := getattr(self.view, "search_fields", None):
                    names = ", ".join(name.lstrip("^=@$") for name in searched)
                    inputs[backend.search_param] = Input(str, description=f"Words to find in: {names}")
            elif isinstance(backend, filters.OrderingFilter):
                inputs[backend.ordering_param] = self._ordering(backend)
            elif hasattr(backend, "get_filterset_class"):
                rows = self.model._default_manager.none() if self.model else None
                inputs |= filterset_inputs(backend.get_filterset_class(self.view, rows))
        return inputs

    def _ordering(self, backend: Any) -> Input:
        # DRF ignores a field that it does not know, so a wrong guess would give an unsorted list.
        declared = getattr(self.view, "ordering_fields", None)
        if self.model is None and declared in (None, "__all__"):
            return Input(str, description="A field to sort by; a leading - reverses it")
        rows = self.model._default_manager.none() if self.model else None
        valid = backend.get_valid_fields(rows, self.view, {"request": self.view.request})
        names = tuple(sign + name for name, _ in valid for sign in ("", "-"))
        return Input(Literal[names] if names else str, description="A leading - sorts from the highest")


def filterset_inputs(filterset: Any) -> dict[str, Input]:
    """Returns the inputs of a django-filter `FilterSet`."""
    inputs = {}
    for name, declared in getattr(filterset, "base_filters", {}).items():
        if callable(getattr(declared, "queryset", None)) or "AllValues" in type(declared).__name__:
            inputs[name] = Input(str)  # its choices come from a request or a query
            continue
        field = declared.field
        if suffixes := getattr(field.widget, "suffixes", None):  # a range
            for suffix, part in zip(suffixes, field.fields, strict=False):
                inputs[field.widget.suffixed(name, suffix)] = replace(form_input(name, part), required=False)
        elif hasattr(field, "base_widget_class"):
            choices = ", ".join(str(value) for value, _ in declared.extra.get("choices", ()))
            inputs[name] = Input(str, description=f"Comma-separated values. {choices}".strip())
        else:
            inputs[name] = form_input(name, field)
    return inputs
