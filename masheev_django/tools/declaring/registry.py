"""The registry of the server tools that this process knows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import autodiscover_modules

from .server import Tool


class Registry:
    """Holds the server tools by name."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}  # replaced, never changed, so other threads can read it freely

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def all(self) -> Collection[Tool]:
        """Lists the tools by name, so that the provider's cache does not depend on import order."""
        return self._tools.values()

    def clash(self, name: str) -> Tool | None:
        """Finds the tool whose name differs from this one at most in case."""
        return next((tool for tool in self.all() if tool.name.lower() == name.lower()), None)

    def add(self, tool: Tool) -> None:
        if other := self.clash(tool.name):
            raise ImproperlyConfigured(
                f"{other.source} and {tool.source} are both named {tool.name!r}. Rename one with name=."
            )
        self._tools = dict(sorted((self._tools | {tool.name: tool}).items()))

    def discover(self) -> None:
        """Imports each installed app's `assistant_tools` module."""
        autodiscover_modules("assistant_tools")

    @contextmanager
    def isolated(self, *, empty: bool = False) -> Iterator[None]:
        """Forgets on exit the tools declared inside. With `empty`, the others are hidden meanwhile."""
        before = self._tools
        if empty:
            self._tools = {}
        try:
            yield
        finally:
            self._tools = before

    def problems(self) -> list[str]:
        """Lists the mistakes that show only once the URLconf can be loaded."""
        return [problem for tool in self.all() for problem in tool.problems()]


registry = Registry()
