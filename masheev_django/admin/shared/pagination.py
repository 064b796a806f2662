"""Pagination that counts rows only a little past the page, so that long lists stay fast."""

from copy import copy
from functools import cached_property
from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db.models import QuerySet

from ...text import storable_json

_COUNT_AHEAD = 1000


def page_number(asked: str) -> int:
    return max(int(asked), 1) if asked.isdecimal() and len(asked) < 10 else 1


class CappedPaginator(Paginator):  # type: ignore[type-arg]
    def __init__(self, rows: QuerySet[Any], per_page: int, page: str) -> None:
        super().__init__(rows, per_page)
        self._rows = rows
        self.cap = (page_number(page) - 1) * per_page + _COUNT_AHEAD

    @cached_property
    def count(self) -> int:
        return self._rows.order_by().values("pk")[: self.cap].count()


class CappedChangeList(ChangeList):
    paginator: CappedPaginator

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        filters: dict[str, Any] = super().get_filters_params(params)
        if storable_json(filters) != filters:  # PostgreSQL would refuse the query
            raise IncorrectLookupParameters
        return filters

    @property
    def is_capped(self) -> bool:
        return bool(self.result_count >= self.paginator.cap)

    def as_shown(self) -> "CappedChangeList":
        """Returns a copy whose count reads "1000+", for the stock pagination template."""
        shown = copy(self)
        if self.is_capped:
            vars(shown)["result_count"] = f"{self.result_count}+"
        return shown
