"""One answer: the model names a tool and writes its arguments, or names none and writes a reply."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json

from ..base import ModelRequest, ProviderError, Reply, RequestedCall, ToolSpec, filed_under
from . import grammar, guards, prompt
from .model import Completion, Model
from .prompt import ARGUMENTS_OPEN, NAME_OPENS, REPLY, REPLY_OPENS

_KEY = "local"
_NUMBER_LIST_TOKENS = 64


@dataclass(frozen=True, slots=True)
class Answering:
    model: Model
    request: ModelRequest
    input_tokens: int
    output_tokens: int
    on_text: Callable[[str], None]
    abandoned: threading.Event

    def run(self) -> Reply:
        request = self.request
        text = prompt.conversation(self.model, request, self.input_tokens)
        if request.tools:
            reply = self._guarded(text, self._call_or_reply(text, request.tools))
        else:
            reply = _as_reply(self._write(text, grammar.plain_reply(request.response_schema), shown=str))
        with suppress(RuntimeError):  # the interpreter is exiting
            self.model.queue.submit(self.model.tidy, text, mid_turn=bool(reply.calls))
        return reply

    def _guarded(self, text: str, reply: Reply) -> Reply:
        """Lets a call through exactly as it was written, or has the model speak to the visitor instead."""
        if not reply.calls or reply.finish != "stop":
            return reply
        request = self.request
        call = reply.calls[0]
        tool = next(tool for tool in request.tools if tool.name == call.name)
        arguments = json.loads(call.arguments)
        if guards.is_repeat(request.history, tool.name, arguments):
            return self._call_or_reply(text, ())
        doubts = guards.doubtful(request, tool, arguments, self._numbers_in_words)
        # A number may be worked out, as cents are from dollars, so to ask about it twice would never end.
        if not doubts or (doubts == self._last_doubts() and not any(map(guards.is_identifier, doubts))):
            return reply
        text = prompt.question(self.model, text, tool.name, arguments, list(doubts))
        return replace(self._call_or_reply(text, ()), provider_data={_KEY: doubts})

    def _last_doubts(self) -> Any:
        answers = (entry for entry in reversed(self.request.history) if entry.role == "assistant")
        return next((filed_under(_KEY, entry.provider_data) for entry in answers), None)

    def _numbers_in_words(self) -> list[float]:
        """Has the model read the visitor's numbers, away from the tools that tempt it to invent one."""
        text = prompt.number_reading(self.model, self.request.history)
        written = self.model.complete(text, grammar.NUMBER_LIST, _NUMBER_LIST_TOKENS, lambda so_far: None)
        return list(from_json(written.text, allow_partial=True))

    def _call_or_reply(self, text: str, tools: Sequence[ToolSpec]) -> Reply:
        text += NAME_OPENS
        schema = self.request.response_schema
        shown = _reply_so_far if schema is None else lambda written: ""
        try:
            written = self._write(text, grammar.call_or_reply(tools, schema), shown=shown)
        except ProviderError as error:
            if "grammar" not in str(error).lower():
                raise
            # One schema that no grammar can express must not silence every tool. The engine checks arguments.
            loose = [replace(tool, parameters={"additionalProperties": True}) for tool in tools]
            written = self._write(text, grammar.call_or_reply(loose, schema), shown=shown)

        name, opened, rest = written.text.partition(ARGUMENTS_OPEN)
        try:
            arguments, end = json.JSONDecoder().raw_decode(rest)
        except ValueError:
            cut_calls = [RequestedCall(name, rest)] if opened and name != REPLY else []
            return Reply(cut_calls, "length", written.usage)
        written = replace(written, cut=False)  # a weak model may run on to the limit after a whole call
        if name != REPLY:
            return _as_reply(written, RequestedCall(name, rest[:end]))
        if schema is not None:
            self.on_text(json.dumps(arguments["text"], ensure_ascii=False))
        return _as_reply(written)

    def _write(self, text: str, rules: str, *, shown: Callable[[str], str]) -> Completion:
        """`shown` picks what the visitor may see out of all that has been written."""
        sent = 0

        def progress(so_far: str) -> None:
            nonlocal sent
            if self.abandoned.is_set():
                raise CancelledError
            if new := shown(so_far)[sent:]:
                sent += len(new)
                self.on_text(new)

        return self.model.complete(text, rules, self.output_tokens, progress)


def _reply_so_far(written: str) -> str:
    if not written.startswith(f'{REPLY_OPENS}"'):
        return ""
    call = from_json('{"name": "' + written, allow_partial="trailing-strings")
    return str(call["arguments"].get("text", ""))


def _as_reply(written: Completion, *calls: RequestedCall) -> Reply:
    return Reply(calls, "length" if written.cut else "stop", written.usage)
