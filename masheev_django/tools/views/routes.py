"""Finds the URL pattern behind a name, and builds paths that lead only there."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.urls import (
    NoReverseMatch,
    Resolver404,
    ResolverMatch,
    URLResolver,
    get_script_prefix,
    resolve,
    reverse,
)

from ... import compat
from ..exceptions import InvalidArguments

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class UnusableView(Exception):
    """Reports that a view cannot be a tool as declared. The text says what to change."""


@dataclass(frozen=True, slots=True)
class Route:
    """A named URL pattern and its view."""

    name: str  # with its instance namespaces
    view: Any
    converters: dict[str, Any]  # for each argument; None for a regular expression's group
    urlconf: Any
    positional: bool = False  # the pattern's groups have no names, so the view's parameters supply them
    alternatives: tuple["Route", ...] = ()  # patterns of the same name that take other arguments

    @property
    def argument_sets(self) -> str:
        return " or else ".join(" and ".join(each.converters) for each in (self, *self.alternatives))

    @property
    def view_class(self) -> Any:
        return getattr(self.view, "cls", None) or getattr(self.view, "view_class", None)

    @property
    def view_initkwargs(self) -> dict[str, Any]:
        return getattr(self.view, "initkwargs", None) or getattr(self.view, "view_initkwargs", {})

    def class_methods(self) -> list[str]:
        """Lists the HTTP methods that a class-based view handles. For a function it is empty."""
        if not (view_class := self.view_class):
            return []
        actions = getattr(self.view, "actions", None) or {}
        allowed = self.view_initkwargs.get("http_method_names", view_class.http_method_names)
        return [name.upper() for name in allowed if name in actions or hasattr(view_class, name)]

    def locate(self, arguments: dict[str, Any]) -> "Target":
        """Builds the path for these arguments. Raises `InvalidArguments` if it would lead elsewhere."""
        if self.alternatives:
            given = [
                each for each in (self, *self.alternatives) if each.converters.keys() <= arguments.keys()
            ]
            if len(given) != 1:
                raise InvalidArguments(f"Give {self.argument_sets}.")
            return replace(given[0], alternatives=()).locate(arguments)
        texts = {name: str(arguments[name]) for name in self.converters}
        target = self._target(texts)
        if target is None and list(self.converters.values()) == [None]:
            # A catch-all takes "about/", where a link shows "/about/".
            [(name, text)] = texts.items()
            bare = text.strip("/")
            target = self._target({name: bare}) or self._target({name: f"{bare}/"})
        if target is None:
            raise InvalidArguments(f"{', '.join(self.converters)}: this tool cannot address that value")
        return target

    def _target(self, texts: dict[str, str]) -> "Target | None":
        try:
            kwargs = {name: self._to_python(name, text) for name, text in texts.items()}
            given: dict[str, Any] = {"args": list(kwargs.values())} if self.positional else {"kwargs": kwargs}
            path = unquote(reverse(self.name, self.urlconf, **given))[len(get_script_prefix()) - 1 :]
            match = resolve(path, self.urlconf)
        except (ValueError, NoReverseMatch, Resolver404):
            return None
        # A value such as "export" or "1/delete" may fit this pattern and yet lead to an earlier one.
        leads_here = self.is_match(match, kwargs) and not {".", ".."} & set(path.split("/"))
        return Target(path, self, kwargs) if leads_here else None

    def is_match(self, match: ResolverMatch, kwargs: dict[str, Any]) -> bool:
        same_view = match.func == self.view and match.url_name == self.name.rpartition(":")[2]
        if not same_view and (operations := compat.ninja_operations(self.view)):
            same_view = compat.ninja_operations(match.func) is operations  # the path's first name matches
        found = dict(zip(kwargs, match.args, strict=False)) if self.positional else match.kwargs
        return same_view and all(self._same(name, found.get(name), kwargs[name]) for name in kwargs)

    def _same(self, name: str, one: Any, other: Any) -> bool:
        converter = self.converters[name]
        if converter is None or one is None:
            return bool(one == other)
        return str(converter.to_url(one)) == str(converter.to_url(other))

    def _to_python(self, name: str, text: str) -> Any:
        converter = self.converters[name]
        if "\0" in text or (converter and not re.fullmatch(converter.regex, text)):
            raise ValueError(name)
        return converter.to_python(text) if converter else text


class Target(NamedTuple):
    """Where a request goes. With a route, it must reach that view with those arguments."""

    path: str  # without the script prefix
    route: Route | None = None
    kwargs: dict[str, Any] = {}


def find_route(resolver: URLResolver, url_name: str) -> Route:
    """Finds the route with this URL name. Raises `UnusableView`."""
    routes = list(_routes(resolver, resolver.urlconf_name, "", "", {}))
    found = [route for route, _ in routes if route.name == url_name]
    # For an application namespace Django, too, takes the last instance.
    found = found or [route for route, by_app in reversed(routes) if by_app == url_name]
    if not found:
        similar = get_close_matches(url_name, {route.name for route, _ in routes})
        raise UnusableView(
            f"no URL is named {url_name!r}" + (f"; try {', '.join(similar)}" if similar else "")
        )
    # One name may have several patterns, such as a router's format suffixes.
    route = min(found, key=lambda route: len(route.converters))
    if any(name.isdigit() for name in route.converters):
        return _with_names(route)
    # Others may reach the same view by something else, such as a path in place of an id.
    peers = [
        each for each in found if (each.name, len(each.converters)) == (route.name, len(route.converters))
    ]
    others = {frozenset(each.converters): each for each in reversed(peers) if _is_same_view(each, route)}
    del others[frozenset(route.converters)]
    return replace(route, alternatives=tuple(others.values()))


def _is_same_view(one: Route, other: Route) -> bool:
    return bool((one.view_class or one.view) == (other.view_class or other.view))


def _with_names(route: Route) -> Route:
    """Names a pattern's groups after the view's parameters."""
    parameters = list(inspect.signature(route.view).parameters.values())[1:]
    names = [
        each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    if len(names) < len(route.converters) or not all(name.isdigit() for name in route.converters):
        raise UnusableView("its URL pattern has a group without a name; name it, as in (?P<pk>...)")
    return replace(route, converters=dict.fromkeys(names[: len(route.converters)]), positional=True)


def _routes(
    resolver: URLResolver, urlconf: Any, instances: str, apps: str, outer: dict[str, Any]
) -> Iterator[tuple[Route, str]]:
    """Yields each named route, with its name by application namespaces."""
    for entry in resolver.url_patterns:
        regex = entry.pattern.regex
        names = list(regex.groupindex) or [str(len(outer) + at) for at in range(regex.groups)]
        converters = outer | {name: entry.pattern.converters.get(name) for name in names}
        if not isinstance(entry, URLResolver):
            if entry.name:
                yield Route(instances + entry.name, entry.callback, converters, urlconf), apps + entry.name
        elif entry.namespace:
            inner = f"{instances}{entry.namespace}:", f"{apps}{entry.app_name}:"
            yield from _routes(entry, urlconf, *inner, converters)
        else:
            yield from _routes(entry, urlconf, instances, apps, converters)
