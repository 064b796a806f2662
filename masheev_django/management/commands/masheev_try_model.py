import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, CommandParser

from ... import engine
from ...conf import config
from ...providers import config_problems
from ..model_trial import StepFailed, Trial
from ..terminal import printable


class Command(BaseCommand):
    help = "Holds a short conversation with a model, and says what worked, or the cause and the fix."
    requires_system_checks = []  # a fault elsewhere in the project does not concern this alias

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("alias", nargs="?", default="default", metavar="ALIAS", help="a key of MODELS")

    def handle(self, *args: Any, alias: str, **options: Any) -> None:
        try:
            models = config().models
            if alias not in models:
                known = f"There are: {', '.join(models)}." if models else "It is empty; add a model to it."
                raise CommandError(f"MASHEEV['MODELS'] has no alias {alias!r}. {known}")
            if problems := config_problems(model := models[alias]):
                raise ImproperlyConfigured(f"MASHEEV['MODELS'][{alias!r}]: {'; '.join(problems)}")
            self._say(f"Trying {alias!r}: {model.provider} {model.model}".rstrip())
            async_to_sync(self._try)(alias)
        except ImproperlyConfigured as error:
            raise CommandError(printable(str(error))) from None

    async def _try(self, alias: str) -> None:
        async with aclosing(engine.ProviderPool()) as providers:
            await providers.provider(alias)  # so that loading it does not count as the first step's time
            trial = Trial(alias, providers)
            for name, step in trial.steps().items():
                await self._take(trial, name, step)
        if any(answer.needed_plain for answer in trial.answers):
            self._say(
                f"{alias!r} works, but the service accepted some requests only in the plain form, so each of "
                "those fails first. The notes above have its words."
            )
        else:
            self._say(f"{alias!r} works.")

    async def _take(self, trial: Trial, name: str, step: Callable[[], Awaitable[str]]) -> None:
        started, before = time.monotonic(), len(trial.answers)
        with _model_warnings() as warnings:
            try:
                outcome = await step()
            except StepFailed as failure:
                self._say(f"FAILED  {name}")
                if len(trial.answers) > before:  # otherwise they only repeat the cause
                    self._note(warnings)
                raise CommandError(printable(f"{failure}\nFix: {failure.fix}")) from None
        used = [answer.usage for answer in trial.answers[before:]]
        tokens = (
            f"{sum(each.input_tokens for each in used)} in, {sum(each.output_tokens for each in used)} out"
        )
        self._say(f"ok      {name:<20} {time.monotonic() - started:5.1f} s  {tokens:<17} {outcome}")
        self._note(warnings)

    def _note(self, warnings: list[logging.LogRecord]) -> None:
        for text in dict.fromkeys(record.getMessage() for record in warnings):
            self._say(f"        note: {text}")

    def _say(self, text: str) -> None:
        self.stdout.write(printable(text))
        self.stdout.flush()


@contextmanager
def _model_warnings() -> Iterator[list[logging.LogRecord]]:
    """Collects what model calls would log, such as each retry with its cause."""
    logger, collector = logging.getLogger("masheev.model"), BufferingHandler(capacity=1000)
    before = logger.handlers, logger.propagate, logger.disabled, logger.level
    logger.handlers, logger.propagate, logger.disabled = [collector], False, False
    logger.setLevel(logging.WARNING)
    try:
        yield collector.buffer
    finally:
        logger.handlers, logger.propagate, logger.disabled, level = before
        logger.setLevel(level)
