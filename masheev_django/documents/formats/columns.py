"""Finds which of a sheet's columns hold the questions, the answers and the links."""

import re
import unicodedata
from typing import NamedTuple

from ..document import Unreadable
from .workbook import Row

_HEADER_ROWS = 30  # how far down a header may be
_NAME_THEM = "Add a first row that names the columns Question and Answer."
_LINK = re.compile(r"(https?://|www\.|/|mailto:|tel:)\S*", re.IGNORECASE)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join(
        re.findall(r"[^\W_]+", "".join(each for each in letters if not unicodedata.combining(each)))
    )


def _words(text: str) -> frozenset[str]:
    return frozenset(_folded(text).split())


# For each role: its usual names, which may be part of a longer one, and then names that must stand alone.
_QUESTION = (
    _words(
        "question questions frage fragen kundenfrage pregunta preguntas"
        " سؤال السؤال أسئلة الأسئلة 问题 問題 提问"
    ),
    _words("q f p faq faqs query prompt س 问 問"),
    _words("title subject topic titel betreff thema titre sujet título asunto tema عنوان العنوان 标题 標題"),
)
_ANSWER = (
    _words(
        "answer answers response responses reply antwort antworten réponse réponses respuesta respuestas"
        " جواب الجواب إجابة الإجابة الإجابات الأجوبة الرد 答案 回答 答复 答覆 回复 回覆 解答"
    ),
    _words("a r solution lösung solución ج 答"),
    _words("text content body inhalt texte contenu texto contenido النص المحتوى 内容 內容"),
)
_LINKS = (
    _words("link links url hyperlink lien enlace vínculo رابط الرابط 链接 連結 网址 網址"),
    _words("source page website quelle seite fuente página المصدر 来源 來源"),
)
_ABOUT_A_COLUMN = _words("id no nr number nummer numéro n número type typ category date by count status رقم")
_ABOUT_IN_CHINESE = ("编号", "序号", "类型", "分类", "編號", "類型")


class Columns(NamedTuple):
    question: int
    answer: int
    link: int | None
    header: Row | None = None


def is_question(text: str) -> bool:
    return bool(re.search("[?؟？](\\s|$)|？", text)) and not is_link(text)


def is_link(text: str) -> bool:
    return bool(_LINK.fullmatch(text))


def find_header(rows: list[Row]) -> Row | None:
    for row in rows[:_HEADER_ROWS]:
        questions, answers = _named(row, _QUESTION), _named(row, _ANSWER)
        if questions and answers and questions != answers:
            return row
        if sum(map(bool, row.cells)) > 1 and any(is_question(each) and " " in each for each in row.cells):
            break  # the questions have begun
    return None


def named_columns(header: Row, rows: list[Row]) -> Columns:
    """Reads the columns off a header. `rows` are those below it."""

    def only(role: str, names: tuple[frozenset[str], ...]) -> int:
        found = _named(header, names)
        filled = [column for column in found if any(_column(rows, column))] or found[:1]
        if len(filled) > 1:
            rivals = " and ".join(f"“{header.cells[column]}”" for column in filled)
            raise Unreadable(
                f"Row {header.number} has several columns of {role}s: {rivals}. Name just one of them"
                f" “{role.title()}”, or put each pair of columns on a sheet of its own."
            )
        return filled[0]

    links = [
        column
        for column in _named(header, _LINKS)
        # "Source" may as well name a person.
        if _named(header, _LINKS[:1]) or all(map(is_link, filter(None, _column(rows, column))))
    ]
    return Columns(only("question", _QUESTION), only("answer", _ANSWER), next(iter(links), None), header)


def guessed_columns(rows: list[Row]) -> Columns | None:
    """Tells the columns of a sheet with no header by its question marks. None if it has too few of those."""
    full = [row for row in rows if sum(map(bool, row.cells)) > 1]
    filled = {
        column: texts
        for column in range(max((len(row.cells) for row in full), default=0))
        if (texts := list(filter(None, _column(full, column))))
    }
    links = [column for column, texts in filled.items() if all(map(is_link, texts))]
    shares = {column: sum(map(is_question, texts)) / len(full) for column, texts in filled.items()}
    question = max(shares, key=lambda column: shares[column], default=0)
    if shares.get(question, 0) < 0.5:
        return None
    # Numbers and categories before the question are not its answer.
    others = [
        column
        for column, texts in filled.items()
        if column != question
        and column not in links
        and (column > question or any(len(each.split()) > 2 or each[-1] in ".。" for each in texts))
    ]
    if len(others) != 1:
        row = next(
            (row for row in full if others and all(_column([row], each)[0] for each in others)), full[0]
        )
        raise Unreadable(f"It is not clear which cell of row {row.number} is the answer. {_NAME_THEM}")
    first = full[0]
    if not is_question(_column([first], question)[0]) and all(len(each.split()) < 4 for each in first.cells):
        raise Unreadable(
            f"It is not clear whether row {first.number} is a header. Make the first row one that names the"
            " columns Question and Answer."
        )
    return Columns(question, others[0], next(iter(links), None))


def no_columns() -> Unreadable:
    return Unreadable(f"No columns of questions and answers were found. {_NAME_THEM}")


def _column(rows: list[Row], column: int) -> list[str]:
    return [row.cells[column] if column < len(row.cells) else "" for row in rows]


def _named(row: Row, names: tuple[frozenset[str], ...]) -> list[int]:
    """Returns the columns whose names fit best."""
    cells = {column: _folded(cell) for column, cell in enumerate(row.cells) if 0 < len(cell) <= 40}
    exact = [[column for column, cell in cells.items() if cell in each] for each in names]
    partly = [
        column
        for column, cell in cells.items()
        if len(words := cell.split()) <= 4
        and not (is_question(row.cells[column]) or row.cells[column].endswith((".", "。")))
        and _ABOUT_A_COLUMN.isdisjoint(words)
        and not cell.endswith(_ABOUT_IN_CHINESE)
        and (names[0] is _LINKS[0] or _LINKS[0].isdisjoint(words))
        and any(name in words or (name >= "\u4e00" and len(cell) <= 6 and name in cell) for name in names[0])
    ]
    return next(filter(None, [exact[0], partly, *exact[1:]]), [])
