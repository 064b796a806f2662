"""Has the model draft a reply for staff. It is given no tool and no note, and nothing is stored."""

import asyncio
import logging
from functools import partial
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext_lazy as _

from ...conf import ModelConfig, Prices, limits
from ...errors import TooMany, Unavailable
from ...models import Conversation, Inbox
from ...providers import Entry, ModelRequest, ProviderError, Usage
from ..base import compiled_sql, identity
from ..base.site_code.fair_pool import Share
from ..base.site_code.pools import arun_in_prompt_thread
from ..base.threads import arun_db
from ..completion.complete import Meter, complete
from ..completion.room import Fitted
from ..flows.knowledge import search_knowledge
from ..flows.sessions import in_process_caller
from ..knowledge.sources import has_sources
from ..limits import budget, counters, usage
from ..limits.shares import inbox_key
from ..prompt.history import OPENING, History, Withheld
from ..prompt.markers import RULE, from_site, notice, quoted
from ..state.transition import no_such_conversation

logger = logging.getLogger("masheev.model")

_TASK = (
    "You draft replies for the staff of this website, who read and edit them before anything is sent. "
    "You cannot act. State only what the conversation, the passages or the site's instructions say, and "
    f"never that something was or will be done unless they show it. {RULE}"
)
_ASK = (
    "Write the next reply to the user, as a member of staff and in the user's language. "
    "Give only its text, with no citation marks."
)
_PASSAGES = 3


class _InboxMeter(Meter):
    """Keeps each attempt's cost, which goes to the inbox and to no visitor's share."""

    def __init__(self, inbox: Inbox) -> None:
        self.most_input_tokens = budget.most_input_tokens(inbox)
        self._inbox = inbox
        self._prices: Prices | None = None
        self._attempts: list[tuple[str, Usage, int]] = []

    async def reserve(self, fitted: Fitted, model: ModelConfig) -> int | None:
        self._prices = model.prices
        return await super().reserve(fitted, model)

    def record(self, alias: str, used: Usage, *, cut_off: bool) -> None:
        self._attempts.append((alias, used, budget.billed_tokens(used, self._prices)))

    def charge(self) -> None:
        key = inbox_key(self._inbox.pk)
        for alias, used, cost in self._attempts:
            usage.record_tokens(self._inbox.pk, alias, used)
            budget.report_spending(self._inbox, counters.add({key: cost}, budget.COUNTER_SECONDS)[key].value)


async def draft_reply(conversation_id: UUID) -> str:
    conversation, entries = await arun_db(_load, conversation_id)
    inbox = conversation.inbox
    passages = await _search_in_time(conversation, entries) if has_sources(inbox) else []
    asking = Entry("user", "\n".join([*passages, notice(_ASK)]), from_site=True)
    if not entries or entries[0].role != "user":
        entries.insert(0, OPENING)
    instructions = f"{_TASK}\n\nThe site's instructions to its assistant:\n{inbox.instructions}"
    request = ModelRequest(instructions if inbox.instructions else _TASK, [*entries, asking], [])
    meter, text = _InboxMeter(inbox), ""
    try:
        answer = await complete(inbox.model, request, meter=meter)
        text = "" if answer.reply.finish == "filtered" else answer.text.strip()
    except (ProviderError, ImproperlyConfigured) as error:
        logger.error("A draft failed: %s", error, extra={"conversation": str(conversation_id)})
    finally:
        await arun_db(meter.charge)
    if not text:
        raise Unavailable(
            "draft_failed", _("The model wrote no draft. Try again, or write the reply yourself.")
        )
    return text


def _load(conversation_id: UUID) -> tuple[Conversation, list[Entry]]:
    if (conversation := compiled_sql.find(Conversation, pk=conversation_id)) is None:
        raise no_such_conversation()
    if budget.tokens_left(conversation.inbox) == 0:
        raise TooMany("budget_spent", _("This inbox's tokens for today are used up."))
    withheld = Withheld(conversation.withheld_before, conversation.withheld_notes)
    entries = map(_as_text, History(conversation).entries(withheld, conversation.length, {}))
    return conversation, [entry for entry in entries if entry.text]


def _as_text(entry: Entry) -> Entry:
    """Words an entry's calls, since services refuse calls in a request that has no tools."""
    results = (
        f"{from_site(f'The tool {call.name} was called. Its result:')} {call.result}" for call in entry.calls
    )
    return Entry(entry.role, "\n".join(filter(None, [entry.text, *results])), from_site=entry.from_site)


async def _search_in_time(conversation: Conversation, entries: list[Entry]) -> list[str]:
    """Goes without passages where a turn would, since the search runs the site's code."""
    search = partial(_passages, conversation, entries)
    try:
        async with asyncio.timeout(limits().prompt_timeout):
            return await arun_in_prompt_thread("knowledge", Share("staff"), search)
    except Exception:
        logger.exception("A draft goes without passages.", extra={"conversation": str(conversation.pk)})
        return []


def _passages(conversation: Conversation, entries: list[Entry]) -> list[str]:
    """Finds only what this visitor may read."""
    said = [entry.text for entry in entries if entry.role == "user" and not entry.from_site]
    if not said:
        return []
    user = None if conversation.user_id is None else identity.load_user(conversation.user_id)
    caller = in_process_caller(user, conversation.context, None, "")
    hits = search_knowledge(conversation.inbox, caller, "\n".join(said[-3:]), limit=_PASSAGES)
    return [quoted("A passage of the site's content", f"{hit.title}\n{hit.text}") for hit in hits]
