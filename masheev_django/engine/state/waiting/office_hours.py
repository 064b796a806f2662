"""Reads office hours as people type them, such as `Mon-Fri 9am-5pm, Sat 10-14`, and finds the next ones."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from django.utils.translation import gettext as _

Span = tuple[int, int]  # in minutes from midnight; one that runs overnight ends after `_DAY`
Day = int | date  # a weekday, of which Monday is 0, or one date

_DAY, _NOON = 24 * 60, 12 * 60
_LOOK_AHEAD_DAYS = 400
# In the widget's languages. Any start of a name that fits only one day stands for it.
_DAY_NAMES = (
    "mondays montags lundis lunes الاثنين",
    "tuesdays dienstags mardis martes الثلاثاء",
    "wednesdays weds mittwochs mercredis miercoles الاربعاء",
    "thursdays donnerstags jeudis jueves الخميس",
    "fridays freitags vendredis viernes الجمعة",
    "saturdays samstags samedis sabados السبت",
    "sundays sonntags dimanches domingos الاحد",
)
_SHORT_NAMES = {"di": 1, "do": 3}  # German, where French and Spanish use three letters
_REWRITES = {
    r"24\s*[/x]\s*7": " mon-sun 0-24 ",
    r"\b(?:all day|24 ?(?:hours|hrs)|(?<!-)24h(?!\d))\b": " 0-24 ",
    r"\b(?:daily|every ?day|taglich|tous les jours|todos los dias)\b": " mon-sun ",
    r"\b(?:week ?days?|business days)\b": " mon-fri ",
    r"\bweek-?ends?\b": " sat-sun ",
    r"\bm ?- ?f\b": " mon-fri ",
    r"\b(?:12 ?)?(?:noon|midday)\b": "12pm",
    r"\b(?:12 ?)?midnight\b": "12am",
    r"(?<![a-z])([ap])\.m\b\.?": r"\1m",
    r"\b(?:closed|geschlossen|ferme|cerrado|مغلق)\b": " closed ",
    r"\b(?:from|on|and|open|von|und|uhr|du|de|et|y|من)\b": " ",
}
_THROUGH = re.compile(r"\s*(?:[‐-―−~]|\b(?:to|through|thru|until|till|bis|au|al|a|الى)\b(?!\.m))\s*")
_CLOCK = r"(\d{1,2})(?:[:.h]?(\d\d)(?::00)?)? ?(?:h\b)? ?([ap]m?\b)?"
_WORD = r"([^\W\d_]+)\.?"
_DATE = r"(\d{4}-\d\d?-\d\d?)"
_PIECE = re.compile(
    rf"(?P<dates>{_DATE}(?: ?- ?{_DATE})?)|(?P<span>{_CLOCK} ?- ?{_CLOCK})(?!\d)|(?P<closed>closed)"
    rf"|(?P<days>{_WORD}(?: ?- ?(?!closed){_WORD})?)|(?P<other>[^\s,:&/+|.،()-]\S*)"
)


class Opening(NamedTuple):
    start: datetime
    end: datetime | None  # none if it never closes


@dataclass
class OfficeHours:
    spans: dict[Day, list[Span]] = field(default_factory=dict)

    def next_opening(self, now: datetime, zone: tzinfo) -> Opening | None:
        """Returns the opening that is under way, or else the next one."""
        found: Opening | None = None
        for start, end in self._times(now.astimezone(zone).date() - timedelta(days=1), zone):
            if found and found.end:
                if start > found.end:
                    return found
                found = Opening(found.start, max(end, found.end))
            elif end > now:
                found = Opening(start, end)
        is_endless = found and found.end and found.end - now > timedelta(days=_LOOK_AHEAD_DAYS - 7)
        return found._replace(end=None) if found and is_endless else found

    def _times(self, first: date, zone: tzinfo) -> Iterator[tuple[datetime, datetime]]:
        for offset in range(_LOOK_AHEAD_DAYS):
            day = first + timedelta(days=offset)
            midnight = datetime.combine(day, time(), zone)
            for start, end in sorted(self.spans.get(day, self.spans.get(day.weekday(), []))):
                yield midnight + timedelta(minutes=start), midnight + timedelta(minutes=end)

    def __str__(self) -> str:
        """States them in one plain form, which `read_office_hours` reads the same."""
        lines = []
        for day in sorted(self.spans, key=lambda day: (isinstance(day, date), str(day))):
            name = _DAY_NAMES[day][:3].title() if isinstance(day, int) else str(day)
            spans = [f"{_written(start)}-{_written(end)}" for start, end in sorted(self.spans[day])]
            lines.append(f"{name} {', '.join(spans) or 'closed'}")
        return "; ".join(lines)

    def add(self, days: list[Day], spans: list[Span]) -> None:
        """Later hours replace a day's earlier ones that they overlap, and no hours close the day."""
        for day in days:
            earlier = self.spans.get(day, []) if spans else []
            apart = [old for old in earlier if all(old[1] <= new[0] or new[1] <= old[0] for new in spans)]
            self.spans[day] = apart + spans


def read_office_hours(text: str) -> OfficeHours:
    """Raises `ValueError` with the line that cannot be read, and why."""
    hours = OfficeHours()
    for line in filter(None, map(str.strip, re.split(r"[\n;]", text))):
        try:
            for days, spans in _rules(_plain(line)):
                hours.add(days, spans)
        except ValueError as error:
            advice = _("Write, for example, Mon-Fri 9:00-17:00.")
            raise ValueError(f"“{line[:80]}”: {error} {advice}") from None
    if text.strip() and not any(spans for day, spans in hours.spans.items() if isinstance(day, int)):
        raise ValueError(_("No day of the week has any hours."))
    return hours


def _plain(line: str) -> str:
    letters = unicodedata.normalize("NFKD", line.casefold())
    line = " ".join("".join(letter for letter in letters if not unicodedata.combining(letter)).split())
    line = _THROUGH.sub("-", line)
    for pattern, replacement in _REWRITES.items():
        line = re.sub(pattern, replacement, line)
    return " ".join(line.split())


def _rules(line: str) -> Iterator[tuple[list[Day], list[Span]]]:
    """Pairs each run of days with the run of hours beside it, whichever the line starts with."""
    runs: list[tuple[bool, list[re.Match[str]]]] = []
    for piece in _PIECE.finditer(line):
        if piece["other"]:
            raise ValueError(_("“%s” is not a day, or a time with its start and end.") % piece[0])
        are_days = bool(piece["days"] or piece["dates"])
        if not runs or runs[-1][0] != are_days:
            runs.append((are_days, []))
        runs[-1][1].append(piece)
    if any(len({bool(piece["closed"]) for piece in run}) > 1 for are_days, run in runs):
        raise ValueError(_("“Closed” is for whole days, so it cannot stand beside hours."))
    days = [[day for piece in run for day in _days(piece)] for are_days, run in runs if are_days]
    spans = [[_span(p["span"]) for p in run if p["span"]] for are_days, run in runs if not are_days]
    if len(days) != len(spans):
        raise ValueError(
            _("Some days have no hours.") if len(days) > len(spans) else _("Some hours have no days.")
        )
    return zip(days, spans, strict=True)


def _days(piece: re.Match[str]) -> list[Day]:
    if piece["days"]:
        numbers = [_weekday(word) for word in re.findall(_WORD, piece[0])]
        return [(numbers[0] + step) % 7 for step in range((numbers[-1] - numbers[0]) % 7 + 1)]
    dates = [_date(written) for written in re.findall(_DATE, piece[0])]
    if not 0 <= (length := (dates[-1] - dates[0]).days) <= 366:
        raise ValueError(_("The last date must come after the first, and within a year of it."))
    return [dates[0] + timedelta(days=step) for step in range(length + 1)]


def _date(written: str) -> date:
    try:
        return date(*map(int, written.split("-")))
    except ValueError:
        raise ValueError(_("“%s” is not a date as year, month and day.") % written) from None


def _weekday(word: str) -> int:
    if word in _SHORT_NAMES:
        return _SHORT_NAMES[word]
    fitting = [day for day, names in enumerate(_DAY_NAMES) if f" {word}" in f" {names}"]
    if len(fitting) > 1:
        raise ValueError(_("“%s” could be more than one day.") % word)
    if not fitting:
        raise ValueError(_("“%s” is not a day of the week. A time zone goes in its own field.") % word)
    return fitting[0]


class _Clock(NamedTuple):
    minutes: int
    is_certain: bool  # or else it may be twelve hours later


def _span(written: str) -> Span:
    opens, closes = (_clock(half.strip()) for half in written.split("-"))
    start, end = opens.minutes, closes.minutes
    if not opens.is_certain and start < _NOON:
        # As in 1-5pm, and 1-5: no office opens at one in the morning.
        is_afternoon = start + _NOON < end if closes.is_certain and "p" in written else False
        start += _NOON * (is_afternoon or (start < 6 * 60 and not closes.is_certain and start < end < _NOON))
    has_twelve_hours = start < 13 * 60 or not opens.is_certain or "p" in written  # unlike 18:00-8:00
    if not closes.is_certain and has_twelve_hours and end <= start < end + _NOON:
        end += _NOON
    start %= _DAY
    if start == end != 0:
        raise ValueError(_("“%s” starts and ends at the same time. All day is 0-24.") % written.strip())
    return start, end if end > start else end + _DAY


def _clock(written: str) -> _Clock:
    match = re.fullmatch(_CLOCK, written)
    assert match
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or hour * 60 + minute > _DAY or (half and half[0] == "a" and hour > 12):
        raise ValueError(_("“%s” is not a time of day.") % written)
    if half:
        hour = hour % 12 + 12 * (half[0] == "p")
    return _Clock(hour * 60 + minute, bool(half) or hour > 12 or match[1].startswith("0"))


def _written(minutes: int) -> str:
    hour, minute = divmod(minutes if minutes <= _DAY else minutes - _DAY, 60)
    return f"{hour:02}:{minute:02}"
