"""Declares knowledge sources, and keeps the list of those in the site's code."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from ..conf import config
from ..models import Readers
from ..tools import ToolContext, call_sync, visitor_scope
from .document import Document, Skipped
from .watching import Watched, watchers

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

Read = Callable[[], Iterable[Document | Skipped]]
Visible = Callable[[ToolContext, list[Any]], Iterable[Any]]
F = TypeVar("F", bound=Read)

_NAME_CHARS = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """Where documents come from, and who may read them."""

    key: str  # in the index
    name: str
    # It is given a function to call after work that yielded nothing, which lets the indexer rest.
    read: Callable[[Callable[[], None]], Iterable[Document | Skipped]]
    # For a source that sends no signals and is slow to read whole. `None` says that the document has gone.
    read_one: Callable[[str], Document | Skipped | None] | None = None
    admits: Callable[[ToolContext], bool]  # whether a visitor may read any of it
    visible: Visible | None = None
    watch: Watched = field(default_factory=dict)
    inboxes: Collection[str] = ()
    audience: "StrOrPromise"  # who may read it, in words
    names_tenants: bool = True

    @property
    def kind(self) -> str:
        return self.key.partition(":")[0]


class DeclaredSources:
    """Holds the sources of the site's code by name."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}  # replaced, never changed, so other threads can read it freely

    def all(self) -> Collection[Source]:
        return self._sources.values()

    def of_inbox(self, slug: str) -> list[Source]:
        return [source for source in self.all() if slug in source.inboxes or "*" in source.inboxes]

    def add(self, source: Source) -> None:
        if source.name in self._sources:
            raise ImproperlyConfigured(
                f"Two knowledge sources are named {source.name!r}. Rename one with name=."
            )
        self._sources = self._sources | {source.name: source}
        watchers.add(source.key, source.watch)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Forgets on exit the sources declared inside."""
        before = self._sources
        try:
            yield
        finally:
            for name in self._sources.keys() - before.keys():
                watchers.remove(self._sources[name].key)
            self._sources = before

    def problems(self) -> list[str]:
        return [
            f"The knowledge source {source.name!r} is shown to nobody, because this site has a CONTEXT. "
            "Give it shared=True if every tenant may read all of it, or else visible=."
            for source in self.all()
            if config().context and not source.names_tenants
        ]


declared_sources = DeclaredSources()


@overload
def knowledge_source(function: F, /) -> F: ...
@overload
def knowledge_source(
    *,
    name: str = ...,
    public: bool = ...,
    inboxes: str | Sequence[str] = ...,
    watch: Sequence[type[Model]] | Watched = ...,
    visible: Visible | None = ...,
    shared: bool = ...,
) -> Callable[[F], F]: ...
def knowledge_source(
    function: Any = None,
    /,
    *,
    name: str = "",
    public: bool = False,
    inboxes: str | Sequence[str] = ("default",),
    watch: Sequence[type[Model]] | Watched = (),
    visible: Visible | None = None,
    shared: bool = False,
) -> Any:
    """Lets the assistant answer from the `Document`s that a function yields. See docs/knowledge.md."""

    def declare(read: F) -> F:
        own_name = name or read.__name__
        if problem := _problem(read, own_name, public, shared, visible, watch):
            raise ImproperlyConfigured(f"Knowledge source {own_name!r}: {problem}.")
        names_tenants = shared or visible is not None
        who = (Readers.ANYONE if public else Readers.SIGNED_IN).label
        declared_sources.add(
            Source(
                key=f"code:{own_name}",
                name=own_name,
                read=lambda step: read(),
                admits=lambda ctx: (
                    (public or ctx.user.is_authenticated) and (names_tenants or not config().context)
                ),
                visible=visible and partial(_ask_the_site, visible),
                watch=watch if isinstance(watch, Mapping) else dict.fromkeys(watch),
                inboxes=(inboxes,) if isinstance(inboxes, str) else tuple(inboxes),
                audience=format_lazy(_("{readers}, as far as the site's code allows"), readers=who)
                if visible
                else who,
                names_tenants=names_tenants,
            )
        )
        return read

    return declare if function is None else declare(function)


def _ask_the_site(visible: Visible, ctx: ToolContext, ids: list[Any]) -> list[Any]:
    allowed: list[Any] = []  # which stands if AROUND_TOOL swallows an exception
    with visitor_scope(ctx):
        allowed += list(call_sync(visible, ctx, ids))
    return allowed


def _problem(read: Any, name: Any, public: Any, shared: Any, visible: Any, watch: Any) -> str | None:
    if not isinstance(name, str) or len(name) > _NAME_CHARS:
        return f"name must be text of at most {_NAME_CHARS} characters"
    if inspect.iscoroutinefunction(read) or inspect.isasyncgenfunction(read):
        return "it must not be async; it runs on a thread of its own"
    if any(each.default is each.empty for each in inspect.signature(read).parameters.values()):
        return "it must take no arguments, since it is read once for all visitors; use visible="
    if not (isinstance(public, bool) and isinstance(shared, bool)):
        return "public and shared must be True or False"
    if not (visible is None or callable(visible)):
        return "visible must be a function of ctx and ids"
    functions = watch.values() if isinstance(watch, Mapping) else ()
    if not (
        isinstance(watch, list | tuple | set | Mapping)
        and all(isinstance(model, type) and issubclass(model, Model) for model in watch)
        and all(each is None or callable(each) for each in functions)
    ):
        return "watch must be a list of model classes, or a dictionary from each to a function"
    return None
