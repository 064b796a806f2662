"""Writes the rows that one transition made or changed."""

from itertools import groupby
from typing import Any, TypeVar

from django.db.models import Model

M = TypeVar("M", bound=Model)


class Rows:
    """Collects changes, so that a row which is touched several times is written once."""

    def __init__(self) -> None:
        self._new: list[Model] = []
        self._tracked: list[tuple[Model, dict[str, Any]]] = []

    def add(self, row: M) -> M:
        self._new.append(row)
        return row

    def track(self, row: M) -> M:
        """Later assignments to its fields will be written. Replace a JSON value; do not mutate it."""
        self._tracked.append((row, vars(row).copy()))
        return row

    def flush(self) -> None:
        for row, saved in self._tracked:
            changed = {
                field.attname: value
                for field in row._meta.concrete_fields
                if (value := getattr(row, field.attname)) != saved[field.attname]
            }
            if changed:
                type(row)._default_manager.filter(pk=row.pk).update(**changed)
                saved.update(changed)
        new, self._new = sorted(self._new, key=lambda row: row._meta.label), []
        for model, rows in groupby(new, lambda row: row.__class__):
            for row in model._default_manager.bulk_create(rows):
                self.track(row)
