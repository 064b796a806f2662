"""Tells a question about the site from other messages, and finds the text that answers it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..base import Entry, Passage
from . import grammar
from .model import Model
from .prompt import visitors_words
from .side_tasks import (
    ABOUT_THE_SITE,
    ADVICE,
    CHAT,
    KEYWORDS,
    ON_PAGE,
    READ,
    RESTATE,
    SORT,
    UNKNOWN,
    WANTS_A_PERSON,
)

_MOST_PARTS = 4  # of each search; one takes about a second
_MOST_CHARS, _OFFER_CHARS = 3000, 200
_QUESTION_TOKENS, _KEYWORD_TOKENS = 80, 20

# The odds that a message is about the site, from which it gets no guess, and from which tools come second.
_MAYBE, _LIKELY = 0.3, 0.6
_ASKED = 0.8  # the odds from which a visitor counts as having asked for a person
_QUESTION_MARK = re.compile("[?？؟]")
_RECORD_NUMBER = re.compile(r"\d{3}")  # such a message is more likely a tool's, however it is worded
# The odds of "Unknown" below which the reading ends, a text answers, and it may answer.
_SURE, _ANSWERS, _MAY_ANSWER = 0.02, 0.22, 0.4
_ENOUGH = (0.06, _ANSWERS, _MAY_ANSWER)  # to quote, with no, one or two reasons to be lenient
_SAFE_TO_REWORD = 0.05  # lower, since a quotation can miss the point but cannot be invented


class Question(NamedTuple):
    text: str  # in words that stand alone
    passages_first: bool  # or else tools
    names_a_record: bool


class _Part(NamedTuple):
    number: int
    title: str
    heading: str
    text: str

    def with_headings(self) -> str:
        label = " > ".join(dict.fromkeys(filter(None, [self.title, *self.heading.split(" > ")])))
        return f"{label}: {self.text}"


@dataclass(frozen=True, slots=True)
class Reader:
    model: Model
    go_on: Callable[[], None]  # raises if nobody waits for the answer any more

    def is_about_the_site(self, message: str) -> bool:
        """Whether a message may ask what only the site can say."""
        self.go_on()
        return SORT.odds(self.model, ABOUT_THE_SITE, message) >= _MAYBE

    def is_earnest_question(self, message: str) -> bool:
        """Whether a message asks something, and is not small talk."""
        return bool(_QUESTION_MARK.search(message)) and SORT.odds(self.model, [CHAT], message) < _LIKELY

    def question(self, messages: Sequence[str], page_title: str) -> Question:
        """The last of the visitor's messages."""
        text = messages[-1]
        odds = SORT.odds(self.model, ABOUT_THE_SITE, text)
        if not _QUESTION_MARK.search(text):  # a wish that is put as a remark is often taken for advice
            odds -= SORT.odds(self.model, [ADVICE], text)
        names_a_record = bool(_RECORD_NUMBER.search(text))
        if before := [*([ON_PAGE.format(page_title)] if page_title else ()), *messages[-2:-1]]:
            text = self._line(RESTATE.prompt(self.model, " ".join(before), text), _QUESTION_TOKENS)
        return Question(text, odds >= _LIKELY and not names_a_record, names_a_record)

    def wants_a_person(self, history: Sequence[Entry]) -> bool:
        """Whether the visitor's last message asks for a person, or accepts the offer of one."""
        self.go_on()
        offer = next(
            (entry.text for entry in reversed(history) if entry.role == "assistant" and entry.text), ""
        )
        said = visitors_words(history)[-1:]
        return bool(said) and WANTS_A_PERSON.odds(self.model, ["Yes"], offer[-_OFFER_CHARS:], *said) >= _ASKED

    def keywords(self, question: str) -> str:
        """Other words to search for."""
        return self._line(KEYWORDS.prompt(self.model, question), _KEYWORD_TOKENS)

    def quotation(self, question: str, passages: Sequence[Passage], *, last_resort: bool) -> str | None:
        """What answers best in the passages, word for word, with its citation.

        A search's best match is quoted on weaker evidence than others, and so is any as a `last_resort`.
        """
        doubts: dict[_Part, float] = {}
        answering = []
        for part, is_best_match in _likeliest_parts(passages).items():
            doubts[part] = self._doubt(question, part.with_headings()[:_MOST_CHARS])
            if doubts[part] < _ENOUGH[is_best_match + last_resort]:
                answering.append(part)
            if doubts[part] < _SURE:
                break
        if not answering:
            return None
        # The odds are too rough to choose between one document's sections.
        number = min(answering, key=doubts.__getitem__).number
        chosen = [part for part in doubts if part.number == number and doubts[part] < _MAY_ANSWER]
        return _cited("\n\n".join(part.text or part.heading for part in chosen), number)

    def is_in_instructions(self, question: str, instructions: str) -> bool:
        return self._doubt(question, instructions) < _SAFE_TO_REWORD

    def is_in_result(self, question: str, result: str) -> bool:
        return self._doubt(question, result[:_MOST_CHARS]) < _ANSWERS

    def _doubt(self, question: str, text: str) -> float:
        self.go_on()
        return READ.odds(self.model, [UNKNOWN], text, question)

    def _line(self, asking: str, max_tokens: int) -> str:
        return self.model.complete(asking, grammar.ONE_LINE, max_tokens, lambda _: self.go_on()).text


def _likeliest_parts(passages: Sequence[Passage]) -> dict[_Part, bool]:
    """The parts worth reading, in order, and whether each was a search's best match."""
    ranked = sorted(
        (passage.rank + place, passage.rank, _Part(passage.number, passage.title, heading, text))
        for passage in passages
        for place, (heading, text) in enumerate(passage.parts)
    )
    searches = sum(passage.rank == 0 for passage in passages)
    parts: dict[_Part, bool] = {}
    for order, _, part in ranked[: _MOST_PARTS * searches]:
        parts.setdefault(part, order == 0)
    return parts


def _cited(text: str, number: int) -> str:
    """A mark on the last line of a table or of code would become part of it."""
    return f"{text}\n\n[{number}]" if "\n" in text.rpartition("\n\n")[2] else f"{text} [{number}]"
