"""Lays out bar charts by day, which `parts/chart.html` draws."""

from collections.abc import Callable, Mapping
from datetime import date
from math import ceil, floor, log10
from typing import Any, NamedTuple

from ..shared.formatting import number

_MOST_LABELS = 4  # as many as fit on a phone, with a month written in full


class Bar(NamedTuple):
    """Lengths are SVG percentages, as text, so that no locale gives them a comma."""

    day: date
    value: str
    x: str
    y: str
    width: str
    height: str
    part: str  # the value of its top, which has another colour
    part_height: str  # empty if it has none
    label_x: str  # empty if it has no label


class Chart(NamedTuple):
    title: str
    top: str
    middle: str
    bars: list[Bar]
    legend: tuple[str, ...]


def chart(
    title: str,
    values: Mapping[date, float | None],
    *,
    parts: Mapping[date, int] | None = None,
    legend: tuple[str, ...] = (),
    show: Callable[[Any], str] = number,
    least: float = 1,
) -> Chart:
    """`parts` are the bars' tops, `legend` names the rest and the top, and `least` is the smallest step."""
    middle = _round_up(max(least, *((value or 0) / 2 for value in values.values())))
    slot, every = 1 / len(values), ceil(len(values) / _MOST_LABELS)
    bars = []
    for index, (day, value) in enumerate(values.items()):
        height, part = (value or 0) / (middle * 2), parts[day] if parts else 0
        box = (slot * (index + 0.12), 1 - height, slot * 0.76, height)
        x, y, width, tall = (f"{length:.2%}" for length in box)
        part_height = f"{part / (middle * 2):.2%}" if part else ""
        label_x = f"{slot * (index + 0.5):.2%}" if (len(values) - 1 - index) % every == 0 else ""
        shown = "-" if value is None else show(value)
        bars.append(Bar(day, shown, x, y, width, tall, show(part) if part else "", part_height, label_x))
    return Chart(title, show(middle * 2), show(middle), bars, legend)


def _round_up(value: float) -> float:
    """Rounds up to one significant figure."""
    step: float = 10 ** floor(log10(value))
    return ceil(value / step) * step
