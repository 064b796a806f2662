"""The conversation that `masheev_try_model` holds. Its one tool is made up, and nothing is stored."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .. import engine
from ..providers import Entry, ModelRequest, PastCall, ProviderError, ToolSpec
from ..text import parse_json
from ..tools import schema_problems

_INSTRUCTIONS = "You are a shop's assistant. Be brief. Use your tools for questions about orders."
_FAREWELL = "Cheerio"
_ORDER, _TRACKING_CODE = "1042", "KX7351"
_TOOL = ToolSpec(
    "look_up_order",
    "Give the status and the tracking code of an order.",
    {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]},
)
_RESULT = json.dumps({"status": "shipped", "tracking_code": _TRACKING_CODE})
_SCHEMA = {
    "type": "object",
    "properties": {"tracking_code": {"type": "string"}},
    "required": ["tracking_code"],
    "additionalProperties": False,
}
_MOST_REPEATED_CALLS = 2
_QUOTED_CHARS = 200

_NEEDS_TOOLS = (
    "Use a model that can call tools. On your own server, switch that on: --jinja for llama.cpp, and "
    "--enable-auto-tool-choice with --tool-call-parser for vLLM."
)


class StepFailed(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fix = fix


@dataclass
class Trial:
    """Each step goes on from the one before, and returns what worked or raises `StepFailed`."""

    alias: str
    providers: engine.ProviderPool
    answers: list[engine.Completion] = field(default_factory=list)
    _history: list[Entry] = field(default_factory=list)
    _instructions: str = _INSTRUCTIONS
    _tools: list[ToolSpec] = field(default_factory=list)

    def steps(self) -> dict[str, Callable[[], Awaitable[str]]]:
        return {
            "answer": self._answer,
            "tool call": self._tool_call,
            "tool result": self._tool_result,
            "changed instructions": self._changed_instructions,
            "typed answer": self._typed_answer,
        }

    async def _answer(self) -> str:
        return _quoted(await self._text_for("Hello!"))

    async def _tool_call(self) -> str:
        self._tools = [_TOOL]
        answer = await self._ask(f"Look up order {_ORDER} and tell me its tracking code.")
        if not answer.reply.calls:
            raise StepFailed(f"The model called no tool, and said {_quoted(answer.text)}", _NEEDS_TOOLS)
        call = self._history[-1].calls[0]
        written = _quoted(f"{call.name} {answer.reply.calls[0].arguments}")
        if call.name != _TOOL.name or str(call.arguments.get("order_id")) != _ORDER:
            raise StepFailed(
                f"The model called {written}, not {_TOOL.name} for order {_ORDER}.", _NEEDS_TOOLS
            )
        return written

    async def _tool_result(self) -> str:
        text = await self._text_for(None)
        if _TRACKING_CODE not in text:
            raise StepFailed(
                f"The answer {_quoted(text)} lacks the code {_TRACKING_CODE}, which the tool gave.",
                "Use a stronger model. On your own server, check that its chat template shows tool results.",
            )
        return _quoted(text)

    async def _changed_instructions(self) -> str:
        self._instructions = f'{_INSTRUCTIONS} End every answer with the word "{_FAREWELL}".'
        text = await self._text_for("Thank you, that is all.")
        # A small model may well overlook it, and is of use all the same.
        return (
            _quoted(text)
            if _FAREWELL.lower() in text.lower()
            else f"accepted but not followed: {_quoted(text)}"
        )

    async def _typed_answer(self) -> str:
        self._instructions = (
            f"{_INSTRUCTIONS} Answer as JSON alone, matching this schema: {json.dumps(_SCHEMA)}"
        )
        question = "Give me the tracking code again."
        for _ in range(2):
            text = await self._text_for(question, _SCHEMA)
            value = _parsed(text.strip().strip("`").removeprefix("json"))
            if not schema_problems(_SCHEMA, value):
                return json.dumps(value)[:_QUOTED_CHARS]
            question = "That does not match the schema. Answer with the JSON alone."
        raise StepFailed(
            f"The answer {_quoted(text)} does not match the schema.",
            "Use a stronger model, or do without responseSchema.",
        )

    async def _text_for(self, question: str | None, schema: dict[str, Any] | None = None) -> str:
        answer = await self._ask(question, schema)
        for _ in range(_MOST_REPEATED_CALLS):
            if answer.reply.calls:
                answer = await self._ask(None, schema)
        if answer.reply.calls:
            raise StepFailed("The model keeps calling the tool instead of answering.", _NEEDS_TOOLS)
        return answer.text

    async def _ask(self, question: str | None, schema: dict[str, Any] | None = None) -> engine.Completion:
        """Makes one model call, and adds its reply to the history, with a result for each tool call."""
        if question:
            self._history.append(Entry("user", question))
        request = ModelRequest(self._instructions, tuple(self._history), self._tools, response_schema=schema)
        try:
            answer = await engine.complete(self.alias, request, fallback=False, providers=self.providers)
        except ProviderError as error:
            raise StepFailed(f"{error.kind}: {error}", self._fix_for(error)) from None
        self.answers.append(answer)
        _check_usable(answer)
        calls = []
        for number, call in enumerate(answer.reply.calls):
            arguments = value if isinstance(value := _parsed(call.arguments), dict) else {}
            key = f"call{len(self.answers):02}{number:03}"
            calls.append(PastCall(key, call.name, arguments, _RESULT, provider_data=call.provider_data))
        self._history.append(Entry("assistant", answer.text, calls, answer.reply.provider_data))
        return answer

    def _fix_for(self, error: ProviderError) -> str:
        if error.kind != "rejected":
            return engine.ADVICE[error.kind]
        if self._tools:  # it has already answered without any
            return _NEEDS_TOOLS if len(self.answers) == 1 else engine.ADVICE["rejected"]
        text = str(error).lower()
        if "model" in text and text.startswith("http 404"):
            return (
                "Check that MODEL is a name that this service knows, and that BASE_URL is the right service."
            )
        if text.startswith(("http 3", "http 404", "http 405")) or "base_url" in text:
            return "Check BASE_URL. It usually ends in /v1 for the openai provider, and not for others."
        return engine.ADVICE["rejected"]


def _check_usable(answer: engine.Completion) -> None:
    if answer.dropped_tools:
        raise StepFailed("The service refused a simple tool.", _NEEDS_TOOLS)
    if answer.reply.finish == "filtered":
        raise StepFailed("filtered: the answer was withheld.", engine.ADVICE["filtered"])
    if answer.text.strip() or answer.reply.calls:
        return
    if answer.reply.finish == "length":
        raise StepFailed(
            "The model reached its limit before it wrote anything.",
            "Raise OUTPUT_TOKENS on the alias, or have the model reason less.",
        )
    raise StepFailed("The model's answer was empty.", _NEEDS_TOOLS)


def _parsed(text: str) -> Any:
    try:
        return parse_json(text, None)
    except ValueError:
        return None


def _quoted(text: str) -> str:
    return repr(text.strip()[:_QUOTED_CHARS])
