"""Logs and OpenTelemetry spans, in its GenAI conventions. Neither holds a message, an argument or a token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

from ...conf import ModelConfig
from ...models import Conversation, ToolCall
from ...providers import ProviderError, Usage

logger = logging.getLogger("masheev.engine")


def log_event(event: str, conversation: Conversation, **fields: object) -> None:
    """Logs an event. Each field is also an attribute of the record, for formatters that write JSON."""
    if logger.isEnabledFor(logging.INFO):
        fields = {"conversation": conversation.pk, "inbox": conversation.inbox_id, **fields}
        extra = {
            name: value if isinstance(value, int) else str(value) for name, value in fields.items() if value
        }
        line = " ".join(f"{name}={value}" for name, value in extra.items())
        logger.info("%s %s", event, line, extra={"event": event, **extra})


@cache
def _tracer() -> Any:
    if not (find_spec("opentelemetry") and find_spec("opentelemetry.trace")):
        return None
    from opentelemetry import trace

    return trace.get_tracer("masheev_django")


class TurnSpan:
    """Traces the part of a turn that one process runs without a pause. It is the other spans' parent."""

    def __init__(self, conversation: Conversation) -> None:
        self.turn_id = conversation.turn_id
        self._shared = {"gen_ai.conversation.id": str(conversation.pk), "masheev.turn.id": str(self.turn_id)}
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.id": str(conversation.inbox_id)}
        span = _tracer() and _tracer().start_span("invoke_agent", attributes=self._shared | attributes)
        self._span = span if span and span.is_recording() else None

    def end(self) -> None:
        if self._span:
            self._span.end()

    @contextmanager
    def model_call(self, settings: ModelConfig) -> Iterator["Outcome"]:
        attributes = {"gen_ai.provider.name": settings.provider, "gen_ai.request.model": settings.model}
        with self._child("chat", settings.model, "CLIENT", attributes) as outcome:
            yield outcome

    @contextmanager
    def tool_call(self, call: ToolCall) -> Iterator["Outcome"]:
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": str(call.pk),
            "gen_ai.tool.type": "function",
        }
        with self._child("execute_tool", call.name, "INTERNAL", attributes) as outcome:
            yield outcome

    @contextmanager
    def _child(
        self, operation: str, subject: str, kind: str, attributes: dict[str, str]
    ) -> Iterator["Outcome"]:
        if self._span is None:
            yield Outcome(None)
            return
        from opentelemetry import trace

        # An exception's text may quote a message, so only its kind is recorded.
        with _tracer().start_as_current_span(
            f"{operation} {subject}",
            context=trace.set_span_in_context(self._span),
            kind=trace.SpanKind[kind],
            attributes={"gen_ai.operation.name": operation, **self._shared, **attributes},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield Outcome(span)
            except Exception as error:
                Outcome(span).failed(error.kind if isinstance(error, ProviderError) else type(error).__name__)
                raise


class Outcome:
    """Records on a span how its model call or tool call ended."""

    def __init__(self, span: Any) -> None:
        self._span = span

    def answered(self, finish: str, usage: Usage | None) -> None:
        if self._span:
            self._span.set_attribute("gen_ai.response.finish_reasons", [finish])
        if self._span and usage:
            self._span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
            self._span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
            self._span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens)

    def failed(self, kind: str) -> None:
        if self._span:
            from opentelemetry.trace import StatusCode

            self._span.set_attribute("error.type", kind)
            self._span.set_status(StatusCode.ERROR)
