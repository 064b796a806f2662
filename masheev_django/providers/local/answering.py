"""One answer: the model names a tool and writes its arguments, or names none and writes a reply."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic_core import from_json

from ..base import Entry, ModelRequest, PastCall, ProviderError, Reply, RequestedCall, ToolSpec
from . import grammar
from .guards import invented_id, is_repeat, without_invented_numbers
from .model import Completion, Model
from .prompt import ARGUMENTS_OPEN, NAME_OPENS, REPLY, REPLY_OPENS, prompt

_MOST_OUTPUT_TOKENS = 512  # a small model that has not finished by then is repeating itself


@dataclass(frozen=True, slots=True)
class Answering:
    model: Model
    request: ModelRequest
    on_text: Callable[[str], None]
    abandoned: threading.Event

    def run(self, context_tokens: int) -> Reply:
        request = self.request
        budget = min(context_tokens, self.model.max_tokens - _MOST_OUTPUT_TOKENS)
        text = prompt(self.model, request, budget)
        reply = self._call_or_reply(text, request.tools) if request.tools else self._plain_reply(text)
        if reply.calls and reply.finish == "stop":
            name, arguments = reply.calls[0].name, json.loads(reply.calls[0].arguments)
            if is_repeat(request.history, name, arguments):
                reply = self._call_or_reply(text, ())
            elif missing := invented_id(request, arguments):
                error = f"Error: not run, because the user has not said which {missing}. Ask them."
                refused = Entry("assistant", "", [PastCall("", name, arguments | {missing: None}, error)])
                told = prompt(self.model, replace(request, history=[*request.history, refused]), budget)
                reply = self._call_or_reply(told, ())
        with suppress(RuntimeError):  # the interpreter is exiting
            self.model.queue.submit(self.model.tidy, text, mid_turn=bool(reply.calls))
        return reply

    def _plain_reply(self, text: str) -> Reply:
        return _as_reply(self._write(text, grammar.plain_reply(self.request.response_schema), shown=str))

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
            arguments, _ = json.JSONDecoder().raw_decode(rest)
        except ValueError:
            cut_calls = [RequestedCall(name, rest)] if opened and name != REPLY else []
            return Reply(cut_calls, "length", written.usage)
        written = replace(written, cut=False)  # a weak model may run on to the limit after a whole call
        if name == REPLY:
            if schema is not None:
                self.on_text(json.dumps(arguments["text"], ensure_ascii=False))
            return _as_reply(written)

        tool = next(tool for tool in tools if tool.name == name)
        required = tool.parameters.get("required", ())
        arguments = without_invented_numbers(self.request.history, tool, arguments)
        arguments = {key: value for key, value in arguments.items() if value is not None or key in required}
        return _as_reply(written, RequestedCall(name, json.dumps(arguments, ensure_ascii=False)))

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

        limit = min(self.request.max_output_tokens or _MOST_OUTPUT_TOKENS, _MOST_OUTPUT_TOKENS)
        return self.model.complete(text, rules, limit, progress)


def _reply_so_far(written: str) -> str:
    if not written.startswith(f'{REPLY_OPENS}"'):
        return ""
    call = from_json('{"name": "' + written, allow_partial="trailing-strings")
    return str(call["arguments"].get("text", ""))


def _as_reply(written: Completion, *calls: RequestedCall) -> Reply:
    return Reply(calls, "length" if written.cut else "stop", written.usage)
