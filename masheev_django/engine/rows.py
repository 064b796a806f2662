"""Writes the rows that one transition made or changed."""

from typing import Any, TypeVar

from django.db.models import Model

from ..models import Event
from . import sql

M = TypeVar("M", bound=Model)


class Rows:
    """Collects changes, so that a row which is touched several times is written once."""

    def __init__(self) -> None:
        self._new: dict[type[Model], list[Model]] = {}
        self._tracked: list[tuple[Model, dict[str, Any]]] = []

    def add(self, row: M) -> M:
        self._new.setdefault(type(row), []).append(row)
        return row

    def track(self, row: M) -> M:
        """Later assignments to its fields will be written. Replace a JSON value; do not mutate it."""
        self._tracked.append((row, vars(row).copy()))
        return row

    def flush(self) -> None:
        for row, saved in self._tracked:
            now = vars(row)
            if changed := {name: now[name] for name in sql.columns(type(row)) if now[name] != saved[name]}:
                sql.update(type(row), row.pk, changed)
                saved.update(changed)
        new, self._new = self._new, {}
        for model, rows in new.items():
            sql.insert(model, rows)
            if model is not Event:  # which never changes
                for row in rows:
                    self.track(row)
