"""A request as ChatML. Where there are tools, talking is one too: small models choose better so."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from ..base import Entry, ModelRequest, ProviderError
from .model import Model

REPLY = "reply-to-user"  # no real tool's name has a hyphen
NAME_OPENS = '<tool_call>\n{"name": "'
ARGUMENTS_OPEN = '", "arguments": '
REPLY_OPENS = f'{REPLY}{ARGUMENTS_OPEN}{{"text": '

_RESULT_CHARS = 3000
_REMINDER_CHARS = 300
_TURNS_DROPPED_AT_ONCE = 4  # each drop costs a fresh reading of the whole history

# Without these, a small model makes up a reason of its own, reports as done what is only pending, or goes
# on to act on what it was only asked to find.
_AFTER_A_FAILURE = "\nTell the user this outcome, with the reason given above and no other."
_AFTER_A_RESULT = (
    '\nThe user wrote: "{asked}"\nOnly if those words ask for a change that is not made yet, '
    "call the function that makes it. Otherwise tell the user what this result says; "
    "if it says that something is awaited or has not run, say so."
)
_REPLY_TOOL = {
    "name": REPLY,
    "description": "Send the user a message. For greetings, thanks, small talk, general questions, "
    "asking for a missing detail, and reporting a function's result. It cannot look anything up.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
_TOOLS = """

### Tools

Each of your turns calls exactly one of these functions:

<tools>
{tools}
</tools>

Rules:
- You know nothing about the user or this site's data until a function returns it. Never guess.
- Change something only when the user asks for that change.
- Take arguments from the conversation. Leave out an optional argument unless the user gave its value.
- Once the request is done, or a function has failed, use {reply} to tell the user what the result says.

Answer with the function's name and arguments as JSON within <tool_call></tool_call> tags.

Examples from another site, whose functions differ:
"What are you able to help with?" -> {reply} {{"text": "I can find flights and manage your bookings."}}
"Did my booking 77 get confirmed?" -> get_booking {{"booking_id": 77}}
"Have I flown with you?" -> list_bookings {{}}
"I need to cancel." -> {reply} {{"text": "Which booking shall I cancel?"}}"""


def prompt(model: Model, request: ModelRequest, budget: int) -> str:
    """The text up to where the assistant speaks, without the oldest turns if need be."""
    system = _turn("system", _system(model, request))
    opening = "<|im_start|>assistant\n" + ("<think>\n\n</think>\n" if model.can_think else "")
    history = request.history

    def text_from(start: int) -> str:
        return system + _history(model, history[start:], opening, bool(request.tools)) + opening

    asked = [index for index, entry in enumerate(history) if entry.role == "user"]
    starts = [*asked[::_TURNS_DROPPED_AT_ONCE], asked[-1]]
    fitting = bisect_left(starts, True, key=lambda start: model.count(text_from(start)) <= budget)
    if fitting == len(starts):
        raise ProviderError("too_long", f"the latest turn is over the local model's {budget} tokens")
    return text_from(starts[fitting])


def _system(model: Model, request: ModelRequest) -> str:
    text = model.defused(request.instructions)
    if request.tools:
        tools = [
            {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
        ]
        text += _TOOLS.format(
            tools="\n".join(_json(model, tool) for tool in [*tools, _REPLY_TOOL]), reply=REPLY
        )
    return f"Reasoning Mode: /no_think\n\n{text}" if model.can_think else text


def _history(model: Model, history: Sequence[Entry], opening: str, with_tools: bool) -> str:
    def called(name: str, arguments: dict[str, Any]) -> str:
        written = _json(model, {"name": name, "arguments": arguments})
        return f"{opening}<tool_call>\n{written}\n</tool_call><|im_end|>\n"

    turns = []
    for entry in history:
        if entry.role == "user":
            turns.append(_turn("user", model.defused(entry.text)))
        elif entry.text and with_tools:
            turns.append(called(REPLY, {"text": entry.text}))
        elif entry.text:
            turns.append(f"{opening}{model.defused(entry.text)}<|im_end|>\n")
        for call in entry.calls:
            result = call.result[:_RESULT_CHARS] + (" (cut short)" if call.result[_RESULT_CHARS:] else "")
            turns.append(called(call.name, call.arguments))
            response = f"<tool_response>\n{model.defused(result)}\n</tool_response>"
            if entry is history[-1] and call is entry.calls[-1]:
                asked = next(said.text for said in reversed(history) if said.role == "user")
                reminder = _AFTER_A_RESULT.format(asked=model.defused(asked[-_REMINDER_CHARS:]))
                response += _AFTER_A_FAILURE if call.failed else reminder
            turns.append(_turn("user", response))
    return "".join(turns)


def _turn(role: str, text: str) -> str:
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def _json(model: Model, value: Any) -> str:
    return model.defused(json.dumps(value, ensure_ascii=False))
