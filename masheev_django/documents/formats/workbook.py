"""Reads the cells of a CSV or xlsx file as the text that a spreadsheet shows."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from io import BytesIO, StringIO
from itertools import islice
from typing import Any, NamedTuple

from ..document import Unreadable
from .uploads import MOST_FILE_BYTES, decoded, office_file

MOST_ROWS = 5_000
_MOST_ROWS_SEEN = MOST_ROWS + 100  # with a title, a header and notes
_SEPARATORS = ",;\t|"
_NUMBER_FORMAT = re.compile(r"(.*?)([#0?,]*[#0?](?:\.[0#?]+)?)([^0#?]*)")
_FORMAT_CODES = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].')


class Row(NamedTuple):
    number: int
    cells: list[str]
    links: dict[int, str] = {}  # by column, where a cell's text leads
    is_ragged: bool = False  # it is from a CSV file, where a stray separator makes one more cell


def csv_rows(data: bytes, fit: Callable[[list[Row]], Any]) -> list[Row]:
    """Returns the rows that are not empty, split at the separator whose first rows `fit` rates highest."""
    text = decoded(data, "In the spreadsheet, save it as “CSV UTF-8” or as .xlsx.")
    csv.field_size_limit(MOST_FILE_BYTES)  # which is global, but this process is ours
    if stated := re.match(r'"?sep=(.)"?\W*?\n', text):
        return _limited(_split(text[stated.end() :], stated[1], strict=True))
    best = max(_SEPARATORS, key=lambda each: fit(list(islice(_split(text, each, strict=False), 100))))
    return _limited(_split(text, best, strict=True))


def _split(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    number = 0
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(number, cells, is_ragged=True)
    except csv.Error:
        raise Unreadable(
            f"Row {number + 1} has a quotation mark that is not closed at the end of its cell. Put the"
            ' whole cell in quotation marks, and double each one inside it ("").'
        ) from None


def xlsx_sheets(data: bytes) -> dict[str, list[Row]]:
    """Returns the rows that are not empty, of each sheet that is not hidden."""
    from openpyxl import load_workbook

    with office_file(data, ".xlsx", "Excel"):
        # Only this mode passes over empty rows without making their cells, and only the other has links.
        values = load_workbook(BytesIO(data), read_only=True, data_only=True, keep_links=False)
        shown = {
            sheet.title: _limited(_shown_rows(sheet))
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }
        written = load_workbook(BytesIO(data), keep_links=False)
        return {name: _completed(rows, written[name]) for name, rows in shown.items()}


def _shown_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, cells in enumerate(sheet.rows, 1):
        texts = [_shown(cell.value, cell.number_format or "") for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield Row(number, texts, {})


def _completed(rows: list[Row], sheet: Any) -> list[Row]:
    """Adds links, and the text of cells that are merged downwards."""
    width = max((len(row.cells) for row in rows), default=0)
    by_number = {row.number: row for row in rows}
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
        for column, text in enumerate(row.cells):
            if not text:
                continue
            cell = sheet.cell(row.number, column + 1)
            formula = re.match(r'=HYPERLINK\("([^"]+)"[,;)]', str(cell.value), re.IGNORECASE)
            if link := (formula[1] if formula else cell.hyperlink and cell.hyperlink.target):
                place = cell.hyperlink and cell.hyperlink.location
                row.links[column] = f"{link}#{place}" if place else link
    for merged in sheet.merged_cells.ranges:
        if (top := by_number.get(merged.min_row)) and merged.min_col <= width:
            for number in range(merged.min_row + 1, merged.max_row + 1):
                if below := by_number.get(number):
                    below.cells[merged.min_col - 1] = top.cells[merged.min_col - 1]
    return rows


def _limited(rows: Iterable[Row]) -> list[Row]:
    found = list(islice(rows, _MOST_ROWS_SEEN + 1))
    if len(found) > _MOST_ROWS_SEEN:
        raise too_many_rows()
    return found


def too_many_rows() -> Unreadable:
    return Unreadable(f"It has more than {MOST_ROWS:,} rows. Split it.")


def _shown(value: Any, number_format: str) -> str:
    """Writes dates as 2030-12-31, which no reader can mistake, and numbers with their units."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}"), number_format)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d} {_shown(value.time(), '')}".removesuffix(" 00:00")
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, date):
        return value.isoformat()
    return re.sub(r"_x000D_\n?|\r\n?", "\n", str(value)).strip()


def _number(value: Decimal, number_format: str) -> str:
    """Keeps a format's percent sign, currency, unit, decimals and leading zeros."""
    units: list[str] = []

    def set_aside(code: re.Match[str]) -> str:  # since a unit such as "m3" may look like a part of the format
        units.append(code[1] or code[2] or code[3] or "")
        return "\0"

    pattern = _FORMAT_CODES.sub(set_aside, number_format).partition(";")[0]
    if "%" in pattern:
        value *= 100
    parts = _NUMBER_FORMAT.fullmatch(pattern.replace("General", "#.###############"))
    if not parts or re.search("[0#?]", parts[1]):  # a fraction, a power or a telephone number
        return f"{value:f}".zfill(0 if re.search("[E/.]", pattern) else pattern.count("0"))
    whole, _, decimals = parts[2].partition(".")
    rounded = abs(value).quantize(Decimal(10) ** -len(decimals), context=Context(400, ROUND_HALF_UP))
    left, _, right = f"{rounded:f}".partition(".")
    digits = f"{left.zfill(whole.count('0'))}.{right.rstrip('0').ljust(decimals.count('0'), '0')}".rstrip(".")
    text = f"{'-' * (value < 0)}{parts[1]}{digits}{parts[3]}"
    return re.sub("\0", lambda _: units.pop(0), text).strip()
