"""One answer: the model names a tool and writes its arguments, or names none and writes a reply.

A question about the site gets a reply in the model's own words only if something that it was told answers it.
"""

import json
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import from_json

from ...conf import HANDOFF_TOOL, SEARCH_TOOL
from ..base import ModelRequest, ProviderError, Reply, RequestedCall, ToolSpec, filed_under
from . import grammar, guards, prompt, side_tasks
from .model import Completion, Model
from .prompt import ARGUMENTS_OPEN, NAME_OPENS, REPLY, REPLY_OPENS
from .reading import Question, Reader

_DOUBTS, _QUESTION = "local", "local_question"  # keys in `provider_data`
_NUMBER_LIST_TOKENS, _INTENT_TOKENS = 32, 28
_END_OF_CLAUSE = re.compile(r"[.,](?!\d)")


@dataclass(frozen=True, slots=True)
class Answering:
    model: Model
    whole: ModelRequest
    request: ModelRequest  # as much of it as the model is shown
    input_tokens: int
    output_tokens: int
    on_text: Callable[[str], None]
    abandoned: threading.Event

    def run(self) -> Reply:
        text = prompt.conversation(self.model, self.request, self.input_tokens)
        reply = self._reply(text)
        with suppress(RuntimeError):  # the interpreter is exiting
            self.model.queue.submit(self.model.tidy, text, mid_turn=bool(reply.calls))
        return reply

    @property
    def _reader(self) -> Reader:
        return Reader(self.model, self._go_on)

    @property
    def _has_searched(self) -> bool:
        made = [call.name for call in guards.calls_this_turn(self.whole.history)]
        return SEARCH_TOOL in made and SEARCH_TOOL in self.whole.built_in_tools

    def _reply(self, text: str) -> Reply:
        request, reader, last = self.request, self._reader, self.whole.history[-1]
        if last.calls and (filed := filed_under(_QUESTION, last.provider_data)):
            return self._grounded(text, Question(*filed))
        if last.calls or last.from_site or not last.text or not _is_site_chat(request):
            return self._free(text)
        messages = prompt.visitors_words(request.history)
        if reader.is_about_the_site(messages[-1]):
            return self._grounded(text, reader.question(messages, request.page_title))
        if not reader.is_earnest_question(messages[-1]):
            return self._free(text)
        # It was taken for a tool's. If it is none's, an answer in the model's own words would be a guess.
        if request.tools and (call := self._choice(text, may_speak=False)).calls:
            return self._guarded(text, call)
        return self._from_what_is_written(text, reader.question(messages, request.page_title))

    def _grounded(self, text: str, question: Question) -> Reply:
        """Answers from a passage, a tool or the instructions, or else says that it does not know."""
        request = self.request
        if made := guards.calls_this_turn(request.history):
            # A change or a failure must be reported, whatever was asked.
            must_report = any(call.failed or call.name not in request.read_only_tools for call in made)
            if must_report or self._reader.is_in_result(question.text, made[-1].result):
                return self._free(text)
        elif question.passages_first and (quoted := self._quoted(question)):
            return quoted

        call = self._call_for(text, question, may_ask=not (made or question.passages_first))
        return call or self._from_what_is_written(text, question)

    def _from_what_is_written(self, text: str, question: Question) -> Reply:
        request = self.request
        if found := (
            self._quoted(question) or self._search(question) or self._quoted(question, last_resort=True)
        ):
            return found
        notes = (entry.text for entry in request.history if entry.from_site)
        if self._reader.is_in_instructions(question.text, "\n".join([request.instructions, *notes])):
            return self._spoken(text)
        apology = side_tasks.apology(offer_person=any(tool.name == HANDOFF_TOOL for tool in request.tools))
        asking = apology.prompt(self.model, prompt.visitors_words(request.history)[-1])
        return _as_reply(self._write(asking, grammar.ONE_LINE, shown=str))

    def _call_for(self, text: str, question: Question, *, may_ask: bool) -> Reply | None:
        """A call for a question. With `may_ask`, a doubtful argument is asked about, as for any message."""
        request = self.request
        # Nobody has asked for a person yet, so one is only offered. And a mere question changes nothing.
        tools = [tool for tool in request.tools if tool.name != HANDOFF_TOOL]
        if question.passages_first:
            tools = [tool for tool in tools if tool.name in request.read_only_tools]
        # A search comes only after the tools have had their chance.
        if self._has_searched or not tools:
            return None
        if not (call := self._call_or_reply(text, tools, may_speak=False)).calls:
            return None
        if (reply := self._guarded(text, call, may_ask=False)).calls:
            return replace(reply, provider_data={_QUESTION: list(question)})
        if not may_ask:
            return None
        return (None if question.names_a_record else self._quoted(question)) or self._guarded(text, call)

    def _search(self, question: Question) -> Reply | None:
        """Searches in other words, once in a turn."""
        if SEARCH_TOOL not in self.whole.built_in_tools or self._has_searched:
            return None
        query = json.dumps({"query": self._reader.keywords(question.text)}, ensure_ascii=False)
        return Reply([RequestedCall(SEARCH_TOOL, query)], provider_data={_QUESTION: list(question)})

    def _quoted(self, question: Question, *, last_resort: bool = False) -> Reply | None:
        passages = self.request.passages or ()
        if quotation := self._reader.quotation(question.text, passages, last_resort=last_resort):
            self.on_text(quotation)
            return Reply()
        return None

    def _free(self, text: str) -> Reply:
        return self._guarded(text, self._choice(text)) if self.request.tools else self._spoken(text)

    def _choice(self, text: str, *, may_speak: bool = True) -> Reply:
        tools = self.request.tools
        reply = self._call_or_reply(text, tools, may_speak=may_speak)
        # A handoff silences the assistant, and a small model reaches for one whenever it is unsure.
        hands_over = any(call.name == HANDOFF_TOOL for call in reply.calls)
        if hands_over and not self._reader.wants_a_person(self.request.history):
            others = [tool for tool in tools if tool.name != HANDOFF_TOOL]
            return self._call_or_reply(text, others, may_speak=may_speak)
        return reply

    def _spoken(self, text: str) -> Reply:
        request = self.request
        if request.tools:
            return self._call_or_reply(text, ())
        rules = grammar.plain_reply(request.response_schema, may_cite=not request.passages)
        return _as_reply(self._write(text, rules, shown=str))

    def _guarded(self, text: str, reply: Reply, *, may_ask: bool = True) -> Reply:
        """Lets a call through exactly as it was written, or has the model speak to the visitor instead.

        Without `may_ask`, a call that cannot go through gives an empty reply.
        """
        if not reply.calls or reply.finish != "stop":
            return reply
        request = self.request
        call = reply.calls[0]
        tool = next(tool for tool in request.tools if tool.name == call.name)
        arguments = json.loads(call.arguments)
        if guards.is_repeat(request.history, tool.name, arguments):
            return self._spoken(text) if may_ask else Reply()
        doubts = guards.doubtful(request, tool, arguments, self._numbers_in_words)
        # A number may be worked out, as cents are from dollars, so to ask about it twice would never end.
        if not doubts or (doubts == self._last_doubts() and not any(map(guards.is_identifier, doubts))):
            return reply
        if not may_ask:
            return Reply()
        text = prompt.question(self.model, text, tool.name, arguments, list(doubts))
        return replace(self._spoken(text), provider_data={_DOUBTS: doubts})

    def _last_doubts(self) -> Any:
        answers = (entry for entry in reversed(self.request.history) if entry.role == "assistant")
        return next((filed_under(_DOUBTS, entry.provider_data) for entry in answers), None)

    def _numbers_in_words(self) -> list[float]:
        """Has the model read the visitor's numbers, away from the tools that tempt it to invent one."""
        text = prompt.number_reading(self.model, self.request.history)
        written = self.model.complete(text, grammar.NUMBER_LIST, _NUMBER_LIST_TOKENS, lambda so_far: None)
        return list(from_json(written.text, allow_partial=True))

    def _call_or_reply(self, text: str, tools: Sequence[ToolSpec], *, may_speak: bool = True) -> Reply:
        text = (self._with_intent(text) if tools else text) + NAME_OPENS
        schema = self.request.response_schema
        rules = partial(grammar.call_or_reply, may_speak=may_speak, may_cite=not self.request.passages)
        shown = _reply_so_far if schema is None else lambda written: ""
        try:
            written = self._write(text, rules(tools, schema), shown=shown)
        except ProviderError as error:
            if "grammar" not in str(error).lower():
                raise
            # One schema that no grammar can express must not silence every tool. The engine checks arguments.
            loose = [replace(tool, parameters={"additionalProperties": True}) for tool in tools]
            written = self._write(text, rules(loose, schema), shown=shown)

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

    def _with_intent(self, text: str) -> str:
        """Has the model say what a new message wants, after which it picks tools and arguments better."""
        if self.request.history[-1].calls or not (thinking := prompt.thinking(self.model, text)):
            return text
        thought = self.model.complete(thinking, grammar.THOUGHT, _INTENT_TOKENS, lambda _: self._go_on())
        # In what follows its first clause, it talks itself out of its tools.
        intent = _END_OF_CLAUSE.split(thought.text, maxsplit=1)[0].rstrip()
        return f"{thinking}{intent}.{prompt.THINKING_ENDS}"

    def _write(self, text: str, rules: str, *, shown: Callable[[str], str]) -> Completion:
        """`shown` picks what the visitor may see out of all that has been written."""
        sent = 0

        def progress(so_far: str) -> None:
            nonlocal sent
            self._go_on()
            if new := shown(so_far)[sent:]:
                sent += len(new)
                self.on_text(new)

        return self.model.complete(text, rules, self.output_tokens, progress)

    def _go_on(self) -> None:
        if self.abandoned.is_set():
            raise CancelledError


def as_shown(request: ModelRequest) -> ModelRequest:
    """Keeps the passages out of the chat, where they slow every message and distract from the tools."""
    if request.passages is None or not _is_site_chat(request):
        return request
    hidden = {SEARCH_TOOL} & {*request.built_in_tools}
    entries = (
        replace(entry, calls=[call for call in entry.calls if call.name not in hidden])
        for entry in request.history
        if not entry.holds_passages
    )
    return replace(
        request,
        tools=[tool for tool in request.tools if tool.name not in hidden],
        history=[entry for entry in entries if entry.role == "user" or entry.text or entry.calls],
    )


def _is_site_chat(request: ModelRequest) -> bool:
    """A conversation's requests have a key. A typed answer is a program's, and cannot be a quotation."""
    return bool(request.cache_key) and request.response_schema is None


def _reply_so_far(written: str) -> str:
    if not written.startswith(f'{REPLY_OPENS}"'):
        return ""
    call = from_json('{"name": "' + written, allow_partial="trailing-strings")
    return str(call["arguments"].get("text", ""))


def _as_reply(written: Completion, *calls: RequestedCall) -> Reply:
    return Reply(calls, "length" if written.cut else "stop", written.usage)
