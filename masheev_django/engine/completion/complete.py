"""`complete`, the one way to call a model."""

import logging
import time
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass, replace

from django.core.exceptions import ImproperlyConfigured

from ...conf import ModelConfig
from ...providers import ModelRequest, Provider, ProviderError, Reply, Usage
from ..base.telemetry import Outcome
from ..base.tokens import estimate_tokens
from .provider_pool import ProviderPool
from .retries import Attempts
from .room import Fitted
from .text_buffer import TextBuffer

logger = logging.getLogger("masheev.model")


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's answer, and what had to be left out of the request to get it."""

    text: str
    reply: Reply
    alias: str  # the one that answered, which may be a fallback
    usage: Usage  # estimated, if the service gave none
    duration_ms: int
    trimmed: int  # how many entries were left out, from the start of the history
    needed_plain: bool  # the request had failed in its usual form
    dropped_tools: tuple[str, ...]
    refused_files: tuple[str, ...] = ()  # their ids


class Meter:
    """Is told of each attempt. This one does nothing; a subclass can keep a budget and a trace."""

    visitor = ""  # whose share of the process's model calls it takes
    most_input_tokens: int | None = None

    async def reserve(self, fitted: Fitted, model: ModelConfig) -> int | None:
        """Returns the most tokens that the answer may have. It may wait, or refuse by raising."""
        return fitted.request.max_output_tokens

    def span(self, model: ModelConfig) -> AbstractContextManager[Outcome]:
        return nullcontext(Outcome(None))

    def record(self, alias: str, used: Usage, *, cut_off: bool) -> None:
        """Takes what the attempt used, also if it failed or was cancelled."""

    async def settle(self) -> None:
        """Gives back what a failed attempt had reserved."""


async def complete(
    alias: str,
    request: ModelRequest,
    *,
    keep_from: int | None = None,
    fallback: bool = True,
    text: TextBuffer | None = None,
    meter: Meter | None = None,
    providers: ProviderPool | None = None,
) -> Completion:
    """Fits a request to a model and sends it, with retries and the fallback. Raises the last `ProviderError`.

    Entries from the index `keep_from` on are never left out; by default that is the latest user entry.
    """
    if keep_from is None:
        keep_from = max(index for index, entry in enumerate(request.history) if entry.role == "user")
    text, meter, tried = text or TextBuffer(), meter or Meter(), {alias}
    async with nullcontext(providers) if providers else aclosing(ProviderPool()) as pool:
        while True:
            provider = await pool.provider(alias)
            attempts = Attempts(alias, provider.config, request, keep_from)
            attempts.limit_input(meter.most_input_tokens)
            try:
                return await _try_alias(provider, attempts, pool, text, meter)
            except ProviderError as error:
                spare = provider.config.fallback
                # Another service must not be asked to get round a content filter.
                if not (fallback and spare) or spare in tried or error.kind == "filtered":
                    raise
                logger.warning(
                    "The call to %r failed (%s), so %r is tried: %s", alias, error.kind, spare, error
                )
                tried.add(alias := spare)


async def _try_alias(
    provider: Provider, attempts: Attempts, pool: ProviderPool, text: TextBuffer, meter: Meter
) -> Completion:
    while True:
        if text.pieces:
            await text.discard()
        fitted = attempts.next()
        try:
            async with pool.slots.held_by(meter.visitor):
                return await _attempt(provider, attempts, fitted, text, meter)
        except ProviderError as error:
            await meter.settle()  # or whoever gets the slot might wait for tokens that we still hold
            if not await attempts.recover(error, fitted):
                raise


async def _attempt(
    provider: Provider, attempts: Attempts, fitted: Fitted, text: TextBuffer, meter: Meter
) -> Completion:
    request = replace(fitted.request, max_output_tokens=await meter.reserve(fitted, provider.config))
    started = time.monotonic()
    reply: Reply | None = None
    billed = True
    try:
        with meter.span(provider.config) as outcome:
            reply = await provider.stream(request, text.add)
            outcome.answered(reply.finish, reply.usage)
    except (ProviderError, ImproperlyConfigured) as error:
        billed = bool(text.pieces) or (isinstance(error, ProviderError) and error.began)
        raise
    finally:
        usage = (reply and reply.usage) or _estimate_usage(fitted, text, reply) if billed else Usage(0, 0)
        meter.record(attempts.alias, usage, cut_off=billed and reply is None)
    if reply.withdrawn:
        answer = "".join(text.pieces)[reply.withdrawn :]
        await text.discard()
        text.add(answer)
    if reply.finish == "length":
        _log_cut_off(attempts.alias, request, wrote=bool(text.text.strip() or reply.calls))
    return Completion(
        text=text.text,
        reply=reply,
        alias=attempts.alias,
        usage=usage,
        duration_ms=round((time.monotonic() - started) * 1000),
        trimmed=fitted.trimmed,
        needed_plain=request.plain,
        dropped_tools=tuple(attempts.dropped_tools),
        refused_files=tuple(attempts.refused_files),
    )


def _estimate_usage(fitted: Fitted, text: TextBuffer, reply: Reply | None) -> Usage:
    written = text.text + "".join(call.arguments for call in (reply.calls if reply else ()))
    return Usage(fitted.input_tokens, estimate_tokens(written.encode(errors="replace")))


def _log_cut_off(alias: str, request: ModelRequest, *, wrote: bool) -> None:
    logger.warning(
        "The model %r %s the limit of %s tokens. Raise OUTPUT_TOKENS on the alias, or have it reason less.",
        alias,
        "was cut off at" if wrote else "wrote no answer, because its reasoning reached",
        request.max_output_tokens or "its own",
    )
