"""One model call of a turn: builds the prompt, keeps the budget, and stores the answer or the failure."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured

from ...errors import MasheevError
from ...models import Attachment, Message
from ...providers import ProviderError
from ..base.hub import Commit
from ..base.telemetry import TurnSpan
from ..base.threads import DATABASE_DOWN, arun_db
from ..completion.advice import ADVICE
from ..completion.complete import Completion, complete
from ..completion.provider_pool import ProviderPool
from ..completion.text_buffer import TextBuffer
from ..prompt.build import Assembled, Prompt, build_prompt
from ..prompt.history import Withheld
from ..state.base import Transition
from ..state.leases import LeaseLost, check_fence
from ..state.transition import transition
from ..state.turns import fail_turn, restart_draft
from .budget_meter import BudgetMeter
from .draft_stream import DraftStream
from .replies import store_answer

logger = logging.getLogger("masheev.model")

# For each kind of failure, the turn's error code, and what the log adds to the general advice.
_FAILURES = {
    "unavailable": ("model_unavailable", ""),
    "rate_limited": ("model_busy", ""),
    "credentials": ("model_not_configured", ""),
    "too_long": ("model_refused", ""),
    "filtered": ("filtered", " Later requests carry a placeholder for the refused text."),
    "rejected": ("model_refused", " `manage.py masheev_try_model` tests them."),
}


class ModelCallStep:
    """Fills the conversation's open draft."""

    def __init__(self, commit: Commit, providers: ProviderPool, span: TurnSpan) -> None:
        conversation = commit.conversation
        assert conversation.draft_id
        self.conversation = conversation
        self.draft_id = conversation.draft_id
        self.draft_ids = {self.draft_id}  # every id that it has written under
        self._commit = commit
        self._providers = providers
        self._span = span
        self._stream = DraftStream(conversation.pk, self.draft_id, self._restart_draft)
        self._meter: BudgetMeter | None = None
        self._window_start = conversation.window_start
        self._refused_from: int | None = None  # the position from which a content filter refused the text

    async def run(self) -> None:
        try:
            await self._answer()
        except (LeaseLost, *DATABASE_DOWN):
            raise
        except Exception as error:
            problem = self._explain(error)
            self._stream.publish()
            await arun_db(self._change, lambda t: fail_turn(t, problem))
        finally:
            self._stream.close()
            if self._meter:
                await self._meter.aclose()

    async def _answer(self) -> None:
        conversation = self.conversation
        prompt = await build_prompt(self._commit)
        given = prompt.contributions
        self._meter = BudgetMeter(given.session, conversation, given.turn, self._span)
        withheld = Withheld(conversation.withheld_before, conversation.withheld_notes)
        answer = await self._ask(prompt, withheld, self._stream)
        newest = prompt.history.newest_start
        refused_twice = _is_filtered(answer) and prompt.history.follows_refusal
        if refused_twice and (more := await self._find_refused_text(prompt, withheld)):
            withheld = more
            answer = await self._ask(prompt, withheld, self._stream)
        self._refused_from = newest if _is_filtered(answer) else None
        if isinstance(answer, ProviderError):
            raise answer
        await arun_db(self._change, lambda t: self._store(t, prompt, answer, withheld))

    async def _ask(self, prompt: Prompt, withheld: Withheld, text: TextBuffer) -> Completion | ProviderError:
        """Calls the model. A content filter's refusal is returned, and any other failure is raised."""
        assembled, alias = prompt.assemble(withheld), prompt.contributions.session.inbox.model
        try:
            answer = await complete(
                alias,
                assembled.request,
                keep_from=assembled.turn_start,
                text=text,
                meter=self._meter,
                providers=self._providers,
            )
        except ProviderError as error:
            if error.kind != "filtered":
                raise
            return error
        finally:
            # Also after a failure, or each would make the next load more. But a window that the service's
            # refusal shrank is kept only if that helped.
            self._move_window(assembled, self._meter.first_trimmed if self._meter else None)
        if answer.alias == alias:  # a smaller fallback must not shorten the usual model's memory
            self._move_window(assembled, answer.trimmed)
        return answer

    def _move_window(self, assembled: Assembled, trimmed: int | None) -> None:
        self._window_start = assembled.positions[trimmed or 0]

    async def _find_refused_text(self, prompt: Prompt, withheld: Withheld) -> Withheld | None:
        """Returns what else to leave out, if a filter refuses something other than the newest text.

        It asks with a placeholder for that text, so as not to send it again, and shows nobody the answer.
        """
        newest, passages = prompt.history.newest_start, prompt.contributions.passages
        probe = withheld._replace(since=newest)
        if not await self._is_refused(prompt, probe):
            return None
        if passages and passages.all() and not await self._is_refused(prompt, probe._replace(passages=True)):
            logger.warning("A content filter refuses a passage of the site's, so this turn goes without any.")
            return withheld._replace(passages=True)
        logger.warning("A content filter refuses earlier text, so that and the page's notes are withheld.")
        return Withheld(newest, prompt.notes_hash)

    async def _is_refused(self, prompt: Prompt, withheld: Withheld) -> bool:
        with suppress(ProviderError):
            return _is_filtered(await self._ask(prompt, withheld, TextBuffer()))
        return False

    def _store(self, t: Transition, prompt: Prompt, answer: Completion, withheld: Withheld) -> None:
        conversation = t.conversation
        if answer.needed_plain:  # reasoning that was refused once would be refused in every later request
            conversation.reasoning_start = self.conversation.length
        if answer.refused_files and answer.alias == prompt.contributions.session.inbox.model:
            Attachment.objects.filter(pk__in=answer.refused_files).update(refused_by=answer.alias)
        if not _is_filtered(answer):
            conversation.withheld_before, conversation.withheld_notes = withheld.before, withheld.notes
        store_answer(t, prompt.contributions, answer)

    def _explain(self, error: Exception) -> MasheevError | str:
        """Logs a failure, and returns the refusal or the code that the turn ends with."""
        about = {"conversation": str(self.conversation.pk)}
        if isinstance(error, MasheevError):
            return error
        if isinstance(error, ProviderError):
            code, remark = _FAILURES[error.kind]
            advice = ADVICE[error.kind] + remark
            logger.error("The model call failed (%s): %s | %s", error.kind, error, advice, extra=about)
            return code
        if isinstance(error, ImproperlyConfigured):
            logger.error("%s", error, extra=about)
            return "model_not_configured"
        logger.error("The turn failed.", exc_info=error, extra=about)
        return "internal_error"

    async def _restart_draft(self) -> UUID:
        def restart(t: Transition) -> None:
            restart_draft(t)
            assert t.conversation.draft_id
            self.draft_id = t.conversation.draft_id
            self.draft_ids.add(self.draft_id)

        await arun_db(self._change, restart)
        return self.draft_id

    def _change(self, apply: Callable[[Transition], Any]) -> None:
        """Makes a transition, unless the lease or the draft has passed to someone else."""
        change = transition(self.conversation.pk)
        with self._meter.settling(change) if self._meter else change as t:
            check_fence(t, self.conversation.fence)
            if t.conversation.draft_id != self.draft_id:
                raise LeaseLost
            t.reuse_turn_of(self._commit)
            t.conversation.window_start = self._window_start
            apply(t)
            if self._refused_from is not None:  # with whatever the model wrote before it was stopped
                t.rows.flush()
                refused = Message.objects.filter(
                    conversation=t.conversation, position__gte=self._refused_from
                )
                refused.update(withheld=True)


def _is_filtered(answer: Completion | ProviderError) -> bool:
    return isinstance(answer, ProviderError) or answer.reply.finish == "filtered"
