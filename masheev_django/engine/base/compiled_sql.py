"""Reads and writes our own tables with statements that are compiled once. It sends no model signals.

Building a query costs the ORM several times what running it does, and a turn runs about fifty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from django.db import connections, models
from django.db.models import Expression, Field, Model

from ... import compat
from .db import connection

M = TypeVar("M", bound=Model)

_ROWS_PER_INSERT = 100
_STORED_AS_IT_IS: dict[type, type] = {
    models.BooleanField: bool,
    models.CharField: str,
    models.PositiveBigIntegerField: int,
    models.PositiveIntegerField: int,
    models.TextField: str,
}


class _Slot(Expression):
    """Stands in a compiled query for the value of one lookup."""

    def __init__(self, lookup: str, field: "Field[Any, Any]") -> None:
        super().__init__(field)
        self.lookup = lookup

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", (self,)


@dataclass(frozen=True, slots=True)
class _Query:
    sql: str
    slots: Sequence[_Slot]
    converters: list[tuple[int, Callable[..., Any], Any]]

    def run(self, database: Any, lookups: dict[str, Any]) -> list[list[Any]]:
        values = [slot.output_field.get_db_prep_value(lookups[slot.lookup], database) for slot in self.slots]
        with database.cursor() as cursor:
            cursor.execute(self.sql, values)
            rows = list(map(list, cursor.fetchall()))
        for row in rows:
            for index, convert, column in self.converters:
                if (value := row[index]) is not None:
                    row[index] = convert(value, column, database)
        return rows


@cache
def _compiled(alias: str, model: Any, names: tuple[str, ...], order: Any, lookups: Any) -> _Query:
    """Compiles a query. `lookups` pairs each name with whether its value is `None`, which changes the SQL."""
    assert model._meta.app_label == "masheev", "the host's models are read through its own managers"
    filters = {}
    for lookup, is_null in lookups:
        name = lookup.partition("__")[0]
        field = model._meta.pk if name == "pk" else model._meta.get_field(name)
        filters[lookup] = None if is_null else _Slot(lookup, getattr(field, "target_field", field))
    rows = model._base_manager.filter(**filters).order_by(*order).values_list(*names)
    sql, slots, converters = compat.compile_queryset(rows, alias)
    # It reads one table, and drivers scan a statement's whole text each time that it runs.
    table = connections[alias].ops.quote_name(model._meta.db_table)
    return _Query(sql.replace(f"{table}.", ""), slots, converters)


@cache
def columns(model: Any) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def values(
    model: type[Model], names: tuple[str, ...], *, order: tuple[str, ...] = (), **lookups: Any
) -> list[list[Any]]:
    """Reads as `filter(**lookups).order_by(*order).values_list(*names)` does, for plain lookups."""
    return _read(connection(), model, names, order, lookups)


def _read(database: Any, model: Any, names: Any, order: Any, lookups: dict[str, Any]) -> list[list[Any]]:
    shape = tuple((lookup, value is None) for lookup, value in lookups.items())
    return _compiled(database.alias, model, names, order, shape).run(database, lookups)


def select(model: type[M], *, order: tuple[str, ...] = (), **lookups: Any) -> list[M]:
    names, database = columns(model), connection()
    rows = _read(database, model, names, order, lookups)
    return [model.from_db(database.alias, names, row) for row in rows]


def find(model: type[M], **lookups: Any) -> M | None:
    """Returns the row that these unique lookups match, if there is one."""
    return next(iter(select(model, **lookups)), None)


@cache
def _incrementing(alias: str, model: Any, counter: str) -> _Query:
    read = _compiled(alias, model, columns(model), (), (("pk", False),))
    quote = connections[alias].ops.quote_name
    returning = ", ".join(quote(field.column) for field in model._meta.concrete_fields)
    sql = _update_sql(alias, model, f"{quote(counter)} = {quote(counter)} + 1") + f" RETURNING {returning}"
    return _Query(sql, read.slots, read.converters)


def lock(model: type[M], pk: Any, *, counter: str) -> M | None:
    """Adds one to a row's counter, which locks it on every database, and returns the row."""
    database = connection()
    rows = _incrementing(database.alias, model, counter).run(database, {"pk": pk})
    return model.from_db(database.alias, columns(model), rows[0]) if rows else None


def _update_sql(alias: str, model: Any, assignments: str, also: Sequence[Any] = ()) -> str:
    quote = connections[alias].ops.quote_name
    where = " AND ".join(f"{quote(field.column)} = %s" for field in (model._meta.pk, *also))
    return f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE {where}"


@cache
def _updating(alias: str, model: Any, changed: tuple[str, ...], matched: tuple[str, ...]) -> tuple[str, Any]:
    quote = connections[alias].ops.quote_name
    to_set, to_match = ([model._meta.get_field(name) for name in names] for names in (changed, matched))
    assignments = ", ".join(f"{quote(field.column)} = %s" for field in to_set)
    return _update_sql(alias, model, assignments, to_match), [*to_set, model._meta.pk, *to_match]


def update(model: type[Model], pk: Any, changes: dict[str, Any], **only_if: Any) -> None:
    """Sets columns of one row, if it also matches `only_if`."""
    database = connection()
    sql, fields = _updating(database.alias, model, tuple(changes), tuple(only_if))
    given = zip(fields, (*changes.values(), pk, *only_if.values()), strict=True)
    with database.cursor() as cursor:
        cursor.execute(sql, [_stored(field, value, database) for field, value in given])


@cache
def _inserting(alias: str, model: Any, count: int) -> str:
    quote, fields = connections[alias].ops.quote_name, model._meta.concrete_fields
    names, row = ", ".join(quote(field.column) for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES " + ", ".join([f"({row})"] * count)


def insert(model: type[M], rows: Sequence[M]) -> None:
    """Inserts rows, which must have their keys already."""
    database = connection()
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        batch = rows[start : start + _ROWS_PER_INSERT]
        fields = model._meta.concrete_fields
        given = [_stored(field, getattr(row, field.attname), database) for row in batch for field in fields]
        with database.cursor() as cursor:
            cursor.execute(_inserting(database.alias, model, len(batch)), given)
    for row in rows:
        row._state.adding, row._state.db = False, database.alias


def _stored(field: Any, value: Any, database: Any) -> Any:
    if value is None or _STORED_AS_IT_IS.get(type(field)) is type(value):
        return value
    return field.get_db_prep_save(value, database)
