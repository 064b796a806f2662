"""Notes each save and deletion of a watched model, so that a search knows what may be out of date."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save

from .. import compat
from ..models import SourceChange
from ..text import storable

logger = logging.getLogger("masheev.knowledge")

# For each model, a function from a row to the id or ids of the documents that it is part of, if known.
Watched = Mapping[type[Model], Callable[[Any], Any] | None]

DOCUMENT = "document"  # as a change's model: its id is a document's
_ID_CHARS = 500

changed = threading.Event()  # tells this process's indexer to look now


def note_changes(source_key: str, model: str = "", ids: Iterable[Any] = ("",)) -> None:
    """Records that some of a source's documents, or by default any of them, may have changed."""
    rows = [
        SourceChange(source_key=source_key, model=model, object_id=storable(str(each))[:_ID_CHARS])
        for each in ids
    ]
    SourceChange.objects.bulk_create(rows)
    changed.set()


def once_committed(using: str, job: Callable[[], object]) -> None:
    """Runs a job after the site's transaction, which it can then neither hold up nor fail."""

    def run() -> None:
        try:
            job()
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
        for model in watched:
            for sender in apps.get_models():
                if _shares_rows(sender, model):
                    post_save.connect(self._on_row, sender=sender)
                    post_delete.connect(self._on_row, sender=sender)
            for relation in model._meta.get_fields():
                if relation.many_to_many:
                    link: Any = relation.remote_field if relation.concrete else relation
                    m2m_changed.connect(self._on_link, sender=link.through)

    def remove(self, source_key: str) -> None:
        self._watched = {key: each for key, each in self._watched.items() if key != source_key}

    def _on_row(self, *, instance: Model, using: str, **kwargs: Any) -> None:
        for key, watched in self._watched.items():
            for model, documents_of in watched.items():
                if _shares_rows(type(instance), model):
                    once_committed(using, partial(note_changes, key, *_ids(model, documents_of, instance)))

    def _on_link(
        self, *, instance: Model, action: str, model: type[Model], using: str, **kwargs: Any
    ) -> None:
        if action.startswith("post_"):
            self._on_row(instance=instance, using=using)
            for key, watched in self._watched.items():
                if any(_shares_rows(model, each) for each in watched):
                    once_committed(using, partial(note_changes, key))


def _shares_rows(one: type[Model], other: type[Model]) -> bool:
    """A proxy, a parent and a child each send signals under their own name."""
    first, second = one._meta.concrete_model or one, other._meta.concrete_model or other
    return issubclass(first, second) or issubclass(second, first)


def _ids(model: type[Model], documents_of: Callable[[Any], Any] | None, row: Model) -> tuple[str, list[Any]]:
    if documents_of is None:
        return model._meta.label, [row.pk]
    try:
        found = documents_of(row)
        return DOCUMENT, list(found) if isinstance(found, Iterable) and not isinstance(found, str) else [
            found
        ]
    except Exception:
        logger.exception("The watch function for %s failed.", model._meta.label)
        return "", [""]


watchers = Watchers()
