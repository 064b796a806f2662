"""Builds a turn's request to the model. What changes least comes first, since services cache by prefix."""

import asyncio
import json
import logging
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from ...conf import limits
from ...models import Turn
from ...models.session import hash_secret
from ...providers import Entry, ModelRequest
from ..base import compiled_sql, identity
from ..base.hub import Commit
from ..base.threads import arun_db
from ..toolsets.available import AvailableTools
from ..toolsets.built_in import BuiltInTool
from .contributors import Contributions, Contributor, contributors
from .history import OPENING, WITHHELD, History, Withheld
from .markers import notice, quoted, unmarked
from .passages import TurnPassages

logger = logging.getLogger("masheev.engine")


class Assembled(NamedTuple):
    request: ModelRequest
    positions: list[int]  # for each entry, the position of its message or of the next one
    turn_start: int  # the index of the turn's first entry


@dataclass(frozen=True, slots=True)
class Prompt:
    """All that one model call of a turn is made from."""

    history: History
    contributions: Contributions

    @property
    def notes_hash(self) -> str:
        return hash_secret("\n".join(notes)) if (notes := self.contributions.notes) else ""

    def assemble(self, withheld: Withheld) -> Assembled:
        """Orders the request: tools, instructions, earlier turns, notes, passages, this turn."""
        given, turn = self.contributions, self.contributions.turn
        passages = TurnPassages() if given.passages and withheld.passages else given.passages
        entries = self.history.entries(withheld, turn.position, passages.results() if passages else {})
        positions = self.history.positions
        start = bisect_left(positions, turn.position)
        if passages:
            entries.insert(
                start, Entry("user", passages.before_message(), from_site=True, holds_passages=True)
            )
            positions.insert(start, turn.position)
        if given.notes or given.notices:
            notes = (
                WITHHELD if withheld.notes and withheld.notes == self.notes_hash else "\n".join(given.notes)
            )
            if "response_schema" in turn.options:  # never withheld, since the answer must still match it
                notes = f"{notes}\nJSON Schema: {json.dumps(turn.options['response_schema'])}".lstrip("\n")
            lines = [notes and quoted("Notes from the page", notes), *map(notice, given.notices)]
            entries.insert(start, Entry("user", "\n".join(filter(None, lines)), from_site=True))
            positions.insert(start, turn.position)
        if entries[0].role != "user":
            entries.insert(0, OPENING)
            positions.insert(0, positions[0])
            start += 1
        if entries[-1].role != "user" and not entries[-1].calls:
            entries.append(Entry("user", notice("Go on."), from_site=True))
        request = ModelRequest(
            "\n\n".join(text.strip() for text in given.instructions if text.strip()),
            entries,
            given.specs,
            response_schema=turn.options.get("response_schema"),
            cache_key=turn.conversation_id.hex,
            passages=passages.all() if passages else None,
            read_only_tools=[name for name, each in given.tools.items() if each.tool.read_only],
            built_in_tools=[name for name, each in given.tools.items() if isinstance(each.tool, BuiltInTool)],
            page_title=unmarked(self.history.page_title(turn.position)),
        )
        return Assembled(request, positions, start)


async def build_prompt(commit: Commit) -> Prompt:
    """Loads the history for the commit that opened a draft, and then runs each contributor."""
    prompt, available = await arun_db(_load, commit)
    for contributor in contributors(available, prompt.history):
        await _run(contributor, prompt.contributions)
    return prompt


def _load(commit: Commit) -> tuple[Prompt, AvailableTools | None]:
    conversation, session = commit.conversation, commit.session
    turn = commit.turn
    # PostgreSQL reorders a schema's keys as it stores them, and a turn's requests must all start alike.
    if turn is None or turn.options.keys() & {"tools", "response_schema"}:
        turn = compiled_sql.find(Turn, pk=conversation.turn_id)
    if turn and not (session and session.pk == turn.session_id):
        session = identity.load_session(pk=turn.session_id)
    if turn is None or session is None:
        raise identity.session_ended()
    identity.check_inbox_admits(session.inbox, signed_in=True)
    revoked = identity.has_ended(session)
    ctx = identity.tool_context(session, conversation, revoked=revoked)
    available = None if revoked else AvailableTools(session, turn.options)
    return Prompt(History(conversation), Contributions(ctx, session, turn)), available


async def _run(contributor: Contributor, contributions: Contributions) -> None:
    try:
        async with asyncio.timeout(limits().prompt_timeout) as deadline:
            await contributor.contribute(contributions)
    except Exception as error:
        if deadline.expired():
            error.add_note(f"The prompt waited longer than LIMITS['PROMPT_TIMEOUT'] for {contributor.name}.")
        if contributor.required:
            raise
        about = {"conversation": str(contributions.turn.conversation_id)}
        logger.exception("The prompt goes without %s.", contributor.name, extra=about)
