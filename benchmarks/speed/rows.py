"""The lines of the two tables."""

from dataclasses import dataclass
from statistics import median

from .bench import cpu_ms


def amount(value, unit=""):
    if value is None:
        return ""
    digits = 0 if isinstance(value, int) or abs(value) >= 100 else 1
    return f"{value:,.{digits}f} {unit}".strip()


@dataclass
class Target:
    """A figure that is held to a limit, or to a share of the `other` figure."""

    headings = ("Measure", "masheev-django", "Against", "Ratio", "Target", "Result")

    label: str
    unit: str
    figure: float
    other_name: str = ""
    other: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def judged(self):
        if not self.other_name:
            return self.figure
        return self.figure / self.other if self.other else None

    @property
    def cells(self):
        limit = self.at_least if self.at_most is None else self.at_most
        target = result = ""
        if limit is not None:
            sign = "≥" if self.at_most is None else "≤"
            target = f"{sign} {limit:g} {'' if self.other_name else self.unit}".strip()
            if self.judged is not None:
                met = self.judged >= limit if self.at_most is None else self.judged <= limit
                result = "met" if met else "**missed**"
        against = "" if self.other is None else f"{amount(self.other, self.unit)}, {self.other_name}"
        ratio = f"{self.judged:.2f}" if self.other else ""
        return self.label, amount(self.figure, self.unit), against, ratio, target, result


@dataclass
class Timing:
    """What one job costs the server, and how long its caller waits, in milliseconds."""

    headings = ("Job", "Input", "Server CPU", "Wait")

    label: str
    size: str
    cpu: float
    wait: float

    @classmethod
    def of(cls, label, size, rounds):
        wait = median(seconds for each in rounds for seconds in each.seconds)
        return cls(label, size, cpu_ms(rounds), wait * 1000)

    @property
    def cells(self):
        return self.label, self.size, amount(self.cpu, "ms"), amount(self.wait, "ms")


def table(kind, rows):
    """Markdown for the rows of this kind, padded so that it also reads well in a terminal."""
    lines = [kind.headings, *(row.cells for row in rows if isinstance(row, kind))]
    if len(lines) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
