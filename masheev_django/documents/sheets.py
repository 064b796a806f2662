"""Reads questions and answers from a CSV, TSV or xlsx file."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .document import Document, Unreadable
from .formats.columns import (
    Columns,
    find_header,
    guessed_columns,
    is_link,
    is_question,
    named_columns,
    no_columns,
)
from .formats.isolation import isolated
from .formats.uploads import checked_suffix
from .formats.workbook import MOST_ROWS, Row, csv_rows, too_many_rows, xlsx_sheets
from .html import to_markdown

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

_ADVICE = {".xls": "It is in Excel's old format. Open it in Excel, and save it as .xlsx."}
_ERROR_VALUE = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|ERROR!)")
_HTML = re.compile(r"<(p|div|ul|ol|h[1-6]|table)[ >].*>", re.IGNORECASE | re.DOTALL)
_NO_LINK = {"", "-", "–", "—", "n/a", "na", "none", "null"}
_MOST_PROBLEMS = 5


def read_sheet(name: str, data: bytes) -> list[Document]:
    """Returns a document for each question, or raises `Unreadable` and returns none.

    An `id` is the row's number, or text such as "Returns!4" if several sheets have questions.
    """
    suffix = checked_suffix(name, data, SHEET_SUFFIXES, _ADVICE)
    return [Document(**fields) for fields in isolated(_read_xlsx if suffix == ".xlsx" else _read_csv, data)]


def _read_csv(data: bytes) -> list[dict[str, Any]]:
    return _read({"": csv_rows(data, _fit)})


def _read_xlsx(data: bytes) -> list[dict[str, Any]]:
    return _read(xlsx_sheets(data))


def _fit(rows: list[Row]) -> tuple[bool, int, int]:
    """Rates a separator: it should give a header, or else whole questions in rows of one width."""
    split = [row for row in rows if len(row.cells) > 1]
    questions = sum(any(cell.endswith(("?", "؟", "？")) for cell in row.cells) for row in split)
    widths = Counter(len(row.cells) for row in split)
    return find_header(rows) is not None, questions, max(widths.values(), default=0)


def _read(sheets: dict[str, list[Row]]) -> list[dict[str, Any]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for name, rows in sheets.items():
        try:
            if header := find_header(rows):
                rows = [row for row in rows if row.number > header.number]
            if columns := named_columns(header, rows) if header else guessed_columns(rows):
                found[name] = list(_entries(rows, columns))
        except Unreadable as error:
            raise Unreadable(f"Sheet “{name}”: {error}" if len(sheets) > 1 else str(error)) from None
    if not found:
        raise no_columns()
    found = {name: entries for name, entries in found.items() if entries}
    if not found:
        raise Unreadable("It has a header, but no questions below it.")
    if sum(map(len, found.values())) > MOST_ROWS:
        raise too_many_rows()
    return [
        entry | {"id": f"{name}!{entry['id']}"} if len(found) > 1 else entry
        for name, entries in found.items()
        for entry in entries
    ]


def _entries(rows: list[Row], columns: Columns) -> Iterator[dict[str, Any]]:
    problems: list[str] = []
    header = columns.header
    for row in rows:
        cells = dict[int | None, str](enumerate(row.cells))
        question, answer = " ".join(cells.get(columns.question, "").split()), cells.get(columns.answer, "")
        link = cells.get(columns.link, "")
        link = "" if link.lower() in _NO_LINK else link
        if columns.link is not None and not is_link(link):
            link = row.links.get(columns.link, link)
        if (header and row.cells == header.cells) or not (answer or (question and not _is_a_label(question))):
            continue
        if header and row.is_ragged and any(row.cells[len(header.cells) :]):
            problem = "has more cells than the header. Put a cell that holds the separator in quotation marks"
        elif not question:
            problem = "has an answer but no question. Add the question, or delete the row"
        elif not answer:
            problem = f"has no answer to “{question[:60]}”. Add the answer, or delete the row"
        elif error := _ERROR_VALUE.fullmatch(question) or _ERROR_VALUE.fullmatch(answer):
            problem = f"shows the error {error[0]}. Correct the formula, or type the text"
        elif link and not is_link(link):
            problem = (
                f"has “{link[:60]}” as its link. Give an address that starts with https:// or /, or none"
            )
        else:
            if (target := row.links.get(columns.answer)) and is_link(target) and target not in answer:
                answer = f"{answer} ({target})"
            text = to_markdown(answer) if _HTML.fullmatch(answer) else answer
            url = f"https://{link}" if link.lower().startswith("www.") else link
            yield {"id": row.number, "title": question, "text": text, "url": url}
            continue
        problems.append(f"Row {row.number} {problem}.")
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        raise Unreadable(
            " ".join(problems[:_MOST_PROBLEMS]) + f" Other rows with problems: {more}." * (more > 0)
        )


def _is_a_label(text: str) -> bool:
    """Tells a title or a section's name, alone in its row, from a question or a stray piece of an answer."""
    return len(text) <= 80 and not is_question(text) and not text.endswith((".", "。", "!"))
