"""Finds the URL pattern behind a name, and builds paths that lead only there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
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

    @property
    def view_class(self) -> Any:
        return getattr(self.view, "cls", None) or getattr(self.view, "view_class", None)

    @property
    def view_initkwargs(self) -> dict[str, Any]:
        return getattr(self.view, "initkwargs", None) or getattr(self.view, "view_initkwargs", {})

    def locate(self, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """Returns the path, without the script prefix, and the view's keyword arguments."""
        try:
            kwargs = {name: self._to_python(name, str(arguments[name])) for name in self.converters}
            path = unquote(reverse(self.name, self.urlconf, kwargs=kwargs))[len(get_script_prefix()) - 1 :]
            match = resolve(path, self.urlconf)
        except (ValueError, NoReverseMatch, Resolver404):
            match = None
        # A value such as "export" or "1/delete" may fit this pattern and yet lead to an earlier one.
        if match is None or not self.is_match(match, kwargs) or {".", ".."} & set(path.split("/")):
            raise InvalidArguments(f"{', '.join(self.converters)}: this tool cannot address that value")
        return path, kwargs

    def is_match(self, match: ResolverMatch, kwargs: dict[str, Any]) -> bool:
        same_view = match.func == self.view and match.url_name == self.name.rpartition(":")[2]
        return same_view and all(self._same(name, match.kwargs.get(name), kwargs[name]) for name in kwargs)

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
    if "" in route.converters:
        raise UnusableView("its URL pattern has a group without a name; name it, as in (?P<pk>...)")
    return route


def _routes(
    resolver: URLResolver, urlconf: Any, instances: str, apps: str, outer: dict[str, Any]
) -> Iterator[tuple[Route, str]]:
    """Yields each named route, with its name by application namespaces."""
    for entry in resolver.url_patterns:
        regex = entry.pattern.regex
        names = list(regex.groupindex) or [""] * regex.groups
        converters = outer | {name: entry.pattern.converters.get(name) for name in names}
        if not isinstance(entry, URLResolver):
            if entry.name:
                yield Route(instances + entry.name, entry.callback, converters, urlconf), apps + entry.name
        elif entry.namespace:
            inner = f"{instances}{entry.namespace}:", f"{apps}{entry.app_name}:"
            yield from _routes(entry, urlconf, *inner, converters)
        else:
            yield from _routes(entry, urlconf, instances, apps, converters)
