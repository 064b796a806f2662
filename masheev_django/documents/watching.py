"""Notes each save and deletion of a watched model, so that a search knows what may be out of date."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from itertools import permutations
from typing import Any, TypeVar

from django.apps import apps
from django.db import connections
from django.db.models import ForeignKey, Model
from django.db.models.signals import m2m_changed, post_delete, post_save

from .. import compat
from ..models import SourceChange
from ..text import storable

logger = logging.getLogger("masheev.knowledge")

T = TypeVar("T", bound=Hashable)

# For each model, a function from a row to the id or ids of the documents that it is part of, if known.
Watched = Mapping[type[Model], Callable[[Any], Any] | None]

DOCUMENT = "document"  # as a change's model: its id is a document's
_ID_CHARS = 500

changed = threading.Event()  # tells this process's indexer to look now
_gathered = threading.local()  # like the connections whose commits it waits for


def note_changes(using: str, source_key: str, model: str = "", ids: Iterable[Any] = ("",)) -> None:
    """Records that some of a source's documents, or by default any of them, may have changed."""
    once_committed(using, _store, [(source_key, model, storable(str(each))[:_ID_CHARS]) for each in ids])


def _store(changes: set[tuple[str, str, str]]) -> None:
    rows = [SourceChange(source_key=key, model=model, object_id=each) for key, model, each in changes]
    SourceChange.objects.bulk_create(rows, batch_size=1000)
    changed.set()


def once_committed(using: str, job: Callable[[set[T]], object], items: Iterable[T]) -> None:
    """Gives a job all of a transaction's items after its commit, which it can then neither slow nor fail.

    Items of a transaction that was rolled back go with the next, so they must be harmless.
    """
    waiting: dict[object, set[T]] = vars(_gathered).setdefault(using, {})
    waiting.setdefault(job, set()).update(items)

    def run() -> None:
        try:
            if gathered := waiting.pop(job, None):
                job(gathered)
        except Exception:
            logger.exception("A change could not be noted. The index will find it within minutes.")

    if connections[using].in_atomic_block and not compat.in_test_case_transaction(connections[using]):
        connections[using].on_commit(run)
    else:
        run()


class Watchers:
    def __init__(self) -> None:
        self._watched: dict[str, Watched] = {}  # replaced, never changed

    def add(self, source_key: str, watched: Watched) -> None:
        self._watched = self._watched | {source_key: watched}
        for sender in apps.get_models():
            is_watched = any(_shares_rows(sender, model) for model in watched)
            if is_watched:
                post_save.connect(self._on_row, sender=sender)
                post_delete.connect(self._on_row, sender=sender)
            for field in sender._meta.many_to_many:
                link: Any = field.remote_field
                # A relation to a model that is not installed stays a string, which Django's checks report.
                if is_watched or (isinstance(link.model, type) and self._watching(link.model)):
                    m2m_changed.connect(self._on_link, sender=link.through)

    def remove(self, source_key: str) -> None:
        self._watched = {key: each for key, each in self._watched.items() if key != source_key}

    def _watching(self, sender: type[Model]) -> list[tuple[str, type[Model], Callable[[Any], Any] | None]]:
        return [
            (key, model, documents_of)
            for key, watched in self._watched.items()
            for model, documents_of in watched.items()
            if _shares_rows(sender, model)
        ]

    def _on_row(self, *, instance: Model, using: str, **kwargs: Any) -> None:
        for key, model, documents_of in self._watching(type(instance)):
            note_changes(using, key, *_ids(model, documents_of, [instance.pk], [instance]))

    def _on_link(
        self, *, instance: Model, action: str, model: type[Model], using: str, **kwargs: Any
    ) -> None:
        """A link changes the rows at both of its ends. After `clear`, nothing says which those were."""
        pks = kwargs["pk_set"]
        if not (action == "pre_clear" or (action.startswith("post_") and pks)):
            return
        self._on_row(instance=instance, using=using)
        if watching := self._watching(model):
            pks = pks or set(_linked(kwargs["sender"], instance, model, using))
            for key, watched, documents_of in watching:
                note_changes(using, key, *_ids(watched, documents_of, pks, _rows(watched, pks, using)))


def _shares_rows(one: type[Model], other: type[Model]) -> bool:
    """A proxy, a parent and a child each send signals under their own name."""
    first, second = one._meta.concrete_model or one, other._meta.concrete_model or other
    return issubclass(first, second) or issubclass(second, first)


def _linked(through: type[Model], instance: Model, model: type[Model], using: str) -> Iterator[Any]:
    """Yields the keys of the rows of `model` that `instance` is linked to."""
    ends: list[Any] = [field for field in through._meta.fields if isinstance(field, ForeignKey)]
    for near, far in permutations(ends, 2):
        if isinstance(instance, near.related_model) and _shares_rows(model, far.related_model):
            links = through._base_manager.using(using).filter(**{near.name: instance})
            yield from links.values_list(far.attname, flat=True)


def _rows(model: type[Model], pks: Iterable[Any], using: str) -> Iterator[Model]:
    yield from model._base_manager.using(using).in_bulk(list(pks)).values()


def _ids(
    model: type[Model], documents_of: Callable[[Any], Any] | None, pks: Iterable[Any], rows: Iterable[Model]
) -> tuple[str, Iterable[Any]]:
    """Says what a change to some rows affects. It reads `rows` only if their keys are not enough."""
    if documents_of is None:
        return model._meta.label, pks
    ids: list[Any] = []
    try:
        for found in map(documents_of, rows):
            ids += found if isinstance(found, Iterable) and not isinstance(found, str) else [found]
    except Exception:
        logger.exception("The watch function for %s failed.", model._meta.label)
        return "", [""]
    return DOCUMENT, ids


watchers = Watchers()
