"""Tells a question about the site from other messages, and finds the text that answers it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..base import Passage
from . import grammar
from .model import Model
from .side_tasks import ABOUT_THE_SITE, READ, RESTATE, SORT, UNKNOWN

_MOST_PARTS = 4  # each takes about a second
_MOST_CHARS = 3000
_QUESTION_TOKENS = 80

# The odds that a message is about the site, from which it gets no guess, and from which tools come second.
_MAYBE, _LIKELY = 0.3, 0.6
_RECORD_NUMBER = re.compile(r"\d{3}")  # such a message is more likely a tool's, however it is worded
# The odds of "Unknown" at which the reading ends, and above which a text does not answer. Those are more than
# even, since a small model takes a "no" that it has read for something that it does not know.
_SURE, _ANSWERS = 0.1, 0.7
_SAFE_TO_REWORD = 0.3  # lower, since a quotation can miss the point but cannot be invented


class Question(NamedTuple):
    text: str  # in words that stand alone
    passages_first: bool  # or else tools


@dataclass(frozen=True, slots=True)
class Reader:
    model: Model
    go_on: Callable[[], None]  # raises if nobody waits for the answer any more

    def question_about_the_site(self, messages: Sequence[str]) -> Question | None:
        """The visitor's last message, if it may ask what only the site can say."""
        self.go_on()
        text = messages[-1]
        if (odds := SORT.odds(self.model, ABOUT_THE_SITE, text)) < _MAYBE:
            return None
        passages_first = odds >= _LIKELY and not _RECORD_NUMBER.search(text)
        if len(messages) > 1:
            asking = RESTATE.prompt(self.model, *messages[-2:])
            text = self.model.complete(
                asking, grammar.ONE_LINE, _QUESTION_TOKENS, lambda _: self.go_on()
            ).text
        return Question(text, passages_first)

    def quotation(self, question: str, passages: Sequence[Passage]) -> str | None:
        """The part of a passage that answers best, word for word, with its citation."""
        ranked = sorted(
            (rank + place, rank, passage.number, passage.title, heading, text)
            for rank, passage in enumerate(passages)
            for place, (heading, text) in enumerate(passage.parts)
        )
        best, least = None, _ANSWERS
        for _, _, number, title, heading, text in ranked[:_MOST_PARTS]:
            label = " > ".join(dict.fromkeys(filter(None, [title, *heading.split(" > ")])))
            if (doubt := self._doubt(question, f"{label}: {text}"[:_MOST_CHARS])) < least:
                best, least = _cited(text or heading, number), doubt
            if least < _SURE:
                break
        return best

    def is_in_instructions(self, question: str, instructions: str) -> bool:
        return self._doubt(question, instructions) < _SAFE_TO_REWORD

    def is_in_result(self, question: str, result: str) -> bool:
        return self._doubt(question, result[:_MOST_CHARS]) < _ANSWERS

    def _doubt(self, question: str, text: str) -> float:
        self.go_on()
        return READ.odds(self.model, [UNKNOWN], text, question)


def _cited(text: str, number: int) -> str:
    """A mark on the last line of a table or of code would become part of it."""
    return f"{text}\n\n[{number}]" if "\n" in text.rpartition("\n\n")[2] else f"{text} [{number}]"
