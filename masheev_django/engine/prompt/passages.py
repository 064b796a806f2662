"""Finds, numbers and words the passages of one turn. Those of earlier turns are never sent again."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from ...models import Turn
from ...providers import Passage
from ...tools import ToolContext
from ..knowledge.access import Access
from ..knowledge.hits import Hit, load_hits
from ..knowledge.search import search, worth_showing
from .markers import from_site, notice, quoted, unmarked

Found = Sequence[Sequence[int]]  # each hit's `row_ids`

# [1], [1, 2] or 【1】, but not a Markdown link. Code is matched only so that it is passed over.
_CITATION = re.compile(
    r"(```[^`]*```|`[^`\n]*`)| ?[\[【](\d{1,3}(?: *[,،，、] *\d{1,3})*) *(?:】|\](?!\([^\s)]{0,2000}\)))"
)

NO_LONGER_SHOWN = "These passages are no longer shown. Search again if you need them."
_INTRODUCTION = (
    "These passages of the site's content were found for the next message. They may not be relevant."
)
_NOTHING = "A search of the site's content found nothing for the next message."
_FAILED = "The site's content could not be searched for the next message."


@dataclass(frozen=True, slots=True)
class TurnPassages:
    """What the searches of a turn found, and the visitor may still read."""

    found: Found | None = None  # for its message; `None` if that search failed
    for_message: Sequence[Passage] = ()
    for_calls: Mapping[UUID, Sequence[Passage]] = field(default_factory=dict)

    def all(self) -> list[Passage]:
        return [*self.for_message, *(each for found in self.for_calls.values() for each in found)]

    def before_message(self) -> str:
        if not self.for_message:
            return notice(_FAILED if self.found is None else _NOTHING)
        return f"{notice(_INTRODUCTION)}\n{_worded(self.for_message)}"

    def results(self) -> dict[UUID, str]:
        nothing = from_site("Nothing was found.")
        return {call_id: _worded(found) or nothing for call_id, found in self.for_calls.items()}


def gather_passages(
    ctx: ToolContext, turn: Turn, messages: Sequence[str], searches: Mapping[UUID, Found]
) -> TurnPassages:
    """Searches for the last of `messages`, unless the turn has already. It runs the site's code."""
    access = Access(ctx)
    # By the order of finding, so that a document keeps its number when another is withdrawn.
    numbers: dict[int, int] = {}

    def numbered(found: Found, hits: Mapping[int, Hit]) -> list[Passage]:
        for row_id, *_ in found:
            numbers.setdefault(row_id, len(numbers) + 1)
        readable = [row_id for row_id, *_ in found if row_id in hits]
        return [_passage(numbers[row_id], rank, hits[row_id]) for rank, row_id in enumerate(readable)]

    if (found := turn.found) is None:
        hits = worth_showing(search(access, messages[-1], messages[:-1])) if messages else []
        found = [hit.row_ids for hit in hits]
        for_message = numbered(found, {hit.row_ids[0]: hit for hit in hits})
    else:
        for_message = numbered(found, load_hits(access, found))
    for_calls = {call_id: numbered(each, load_hits(access, each)) for call_id, each in searches.items()}
    return TurnPassages(found, for_message, for_calls)


def cited_numbers(text: str) -> set[int]:
    return {int(number) for _, listed in _CITATION.findall(text) for number in re.findall(r"\d+", listed)}


def without_citations(text: str) -> str:
    """For an earlier turn's answer, whose numbers now stand for other passages."""
    return _CITATION.sub(lambda match: match[1] or "", text)


def _passage(number: int, rank: int, hit: Hit) -> Passage:
    parts = [(unmarked(heading), unmarked(text)) for heading, text in hit.parts]
    return Passage(number, unmarked(hit.title), unmarked(hit.text), hit.url, hit.similarity, parts, rank)


def _worded(passages: Sequence[Passage]) -> str:
    return "\n".join(
        quoted(f"Passage [{each.number}]", f"{each.title} {each.url}".strip() + f"\n{each.text}")
        for each in passages
    )
