"""One answer from the model: the budget, retries, the fallback, and storing the result."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ...errors import MasheevError
from ...models import Conversation
from ...providers import ProviderError, Reply, Usage
from ..base.telemetry import TurnSpan
from ..base.threads import DATABASE_DOWN, arun_db
from ..base.tokens import estimate_tokens
from ..completion.provider_pool import ProviderPool, model_config
from ..limits import budget
from ..prompt.build import Prompt, build_prompt
from ..state.base import Transition
from ..state.leases import LeaseLost, check_fence
from ..state.transition import transition
from ..state.turns import fail_turn, restart_draft
from .replies import Answer, store_answer
from .streaming import TextStream

logger = logging.getLogger("masheev.model")

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30
_MOST_SHRINKS = 3
_CODES = {
    "unavailable": "model_unavailable",
    "rate_limited": "model_busy",
    "credentials": "model_not_configured",
    "too_long": "model_refused",
    "filtered": "filtered",
    "rejected": "model_refused",
}
_ADVICE = {
    "credentials": " | Check API_KEY in MASHEEV['MODELS'], or in the environment, and the account's credit.",
    "rejected": " | Check MODEL, BASE_URL and OPTIONS in MASHEEV['MODELS'].",
}


class ModelCallStep:
    def __init__(self, conversation: Conversation, models: ProviderPool, span: TurnSpan) -> None:
        assert conversation.draft_id
        self.conversation = conversation
        self.draft_id = conversation.draft_id
        self.draft_ids = {self.draft_id}  # every id that it has written under
        self._models = models
        self._span = span
        self._stream = TextStream(conversation.pk, self.draft_id)
        self._window_start = conversation.window_start
        self._unsettled: tuple[budget.Reservation, str, Usage] | None = None

    async def run(self) -> None:
        try:
            await self._answer()
        except (LeaseLost, *DATABASE_DOWN):
            raise
        except Exception as error:
            problem = self._explain(error)
            self._stream.publish()
            await arun_db(self._change, lambda t: self._fail(t, problem))
        finally:
            self._stream.close()
            if self._unsettled:
                await asyncio.shield(arun_db(self._settle))

    def _fail(self, t: Transition, problem: MasheevError | str) -> None:
        t.conversation.window_start = self._window_start  # or each failure would make the next load more
        fail_turn(t, problem)

    def _explain(self, error: Exception) -> MasheevError | str:
        about = {"conversation": str(self.conversation.pk)}
        if isinstance(error, MasheevError):
            return error
        if isinstance(error, ProviderError):
            advice = _ADVICE.get(error.kind, "")
            logger.error("The model call failed (%s): %s%s", error.kind, error, advice, extra=about)
            return _CODES[error.kind]
        if isinstance(error, ImproperlyConfigured):
            logger.error("%s", error, extra=about)
            return "model_not_configured"
        logger.error("The turn failed.", exc_info=error, extra=about)
        return "internal_error"

    async def _answer(self) -> None:
        alias, tried, failures, shrinks, most_tokens = "", set[str](), 0, 0, None
        while True:
            async with self._models.slot:
                prompt, reservation = await arun_db(self._prepare, most_tokens)
                alias = alias or prompt.session.inbox.model
                try:
                    answer = await self._attempt(alias, prompt, reservation)
                except ProviderError as failure:
                    error = failure
                else:
                    await arun_db(self._change, lambda t: store_answer(t, prompt, answer))  # noqa: B023
                    return

            settings = model_config(alias)
            wait = error.retry_after or _FIRST_BACKOFF_SECONDS * 2**failures * random.uniform(0.75, 1.25)
            if error.kind == "too_long" and shrinks < _MOST_SHRINKS:
                wait, shrinks, most_tokens = 0, shrinks + 1, prompt.input_tokens // 2
            elif error.retryable and failures < settings.retries and wait <= _LONGEST_WAIT_SECONDS:
                failures += 1
            elif settings.fallback and settings.fallback not in tried:
                tried.add(alias)
                wait, failures, alias = 0, 0, settings.fallback
            else:
                raise error
            logger.warning("The model call failed (%s), and will be made again: %s", error.kind, error)
            await self._start_over()
            await asyncio.sleep(wait)

    def _prepare(self, most_tokens: int | None) -> tuple[Prompt, budget.Reservation]:
        self._settle()
        prompt = build_prompt(self.conversation, most_tokens=most_tokens)
        if most_tokens is None:  # a window that a provider's refusal shrank is kept only if that helped
            self._window_start = prompt.window_start
        return prompt, budget.reserve(prompt.session, prompt.input_tokens, prompt.request.max_output_tokens)

    async def _attempt(self, alias: str, prompt: Prompt, reservation: budget.Reservation) -> Answer:
        started = time.monotonic()
        reply: Reply | None = None
        billed = True
        try:
            provider = await self._models.provider(alias)
            with self._span.model_call(provider.config) as outcome:
                request = replace(prompt.request, max_output_tokens=reservation.output_tokens)
                reply = await provider.stream(request, self._stream.add)
                outcome.answered(reply.finish, reply.usage)
        except (ProviderError, ImproperlyConfigured):
            billed = bool(self._stream.text)
            raise
        finally:
            usage = (reply and reply.usage) or self._estimate(prompt, reply) if billed else Usage(0, 0)
            self._unsettled = (reservation, alias, usage)
        return Answer(self._stream.text, reply, alias, usage, round((time.monotonic() - started) * 1000))

    def _estimate(self, prompt: Prompt, reply: Reply | None) -> Usage:
        written = self._stream.text + "".join(call.arguments for call in (reply.calls if reply else ()))
        return Usage(prompt.input_tokens, estimate_tokens(written.encode(errors="replace")))

    def _settle(self) -> None:
        """At most once. If it is lost, the whole reservation stays spent."""
        unsettled, self._unsettled = self._unsettled, None
        if unsettled:
            reservation, alias, usage = unsettled
            reservation.settle(alias, usage)

    async def _start_over(self) -> None:
        if self._stream.text:
            with closing(self._stream):
                await arun_db(self._change, self._restart_draft)
            self._stream = TextStream(self.conversation.pk, self.draft_id)

    def _restart_draft(self, t: Transition) -> None:
        restart_draft(t)
        assert t.conversation.draft_id
        self.draft_id = t.conversation.draft_id
        self.draft_ids.add(self.draft_id)

    def _change(self, apply: Callable[[Transition], Any]) -> None:
        with transition(self.conversation.pk) as t:
            check_fence(t, self.conversation.fence)
            if t.conversation.draft_id != self.draft_id:
                raise LeaseLost
            apply(t)
            self._settle()
