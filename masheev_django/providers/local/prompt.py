"""A request as ChatML. Where there are tools, talking is one too: small models choose better so."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from ...conf import HANDOFF_TOOL
from ..base import Entry, ModelRequest, PastCall, ProviderError, ToolSpec
from .model import Model

REPLY = "reply-to-user"  # no real tool's name has a hyphen
NAME_OPENS = '<tool_call>\n{"name": "'
ARGUMENTS_OPEN = '", "arguments": '
REPLY_OPENS = f'{REPLY}{ARGUMENTS_OPEN}{{"text": '
THINKING_ENDS = "\n</think>\n"

_RESULT_CHARS = 3000
_REMINDER_CHARS = 300
_MESSAGES_READ_FOR_NUMBERS = 3
_TURNS_DROPPED_AT_ONCE = 4  # each drop costs a fresh reading of the whole history

# Without these, a small model makes up a reason of its own, reports as done what is only pending, or goes
# on to act on what it was only asked to find.
_AFTER_A_FAILURE = "\nTell the user this outcome, with the reason given above and no other."
_AFTER_A_RESULT = (
    '\nThe user wrote: "{asked}"\nOnly if those words ask for a change that is not made yet, '
    "call the function that makes it. Otherwise tell the user what this result says; "
    "if it says that something is awaited or has not run, say so."
)
_IN_DOUBT = "Not run yet, because the user has not said which {names}."
_AFTER_A_DOUBT = "\nAsk the user for that in one short question, in the language that they wrote in."
_READ_NUMBERS = """List every number in the user's text, in digits, whatever its language. Add none.

"Two seats on flight 77 for forty-five euros" -> [2, 77, 45]
"Quiero cancelar la reserva 310" -> [310]
"anything below sixty dollars?" -> [60]
"Het is min zes graden" -> [-6]
"Thanks!" -> []"""
_REPLY_TOOL = ToolSpec(
    REPLY,
    "Send the user a message. For greetings, thanks, small talk, general questions, "
    "asking for a missing detail, and reporting a function's result. It cannot look anything up.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_TOOLS = """

### Tools

Each of your turns calls exactly one of these functions:

<tools>
{tools}
</tools>

Rules:
- You know nothing about the user or this site's data until a function returns it. Never guess.
- Change something only when the user asks for that change.
- Take arguments from the conversation. An optional argument is null unless the user gave its value.
- Once the request is done, or a function has failed, use {reply} to tell the user what the result says.

Answer with the function's name and arguments as JSON within <tool_call></tool_call> tags.

Examples from another site, whose functions differ:
"What are you able to help with?" -> {reply} {{"text": "I can find flights and manage your bookings."}}
"Do you fly to Oslo?" -> find_flights {{"to": "Oslo", "max_fare": null}}
"I have 90 euros. Rome, please" -> find_flights {{"to": "Rome", "max_fare": 90}}
"How long does the Oslo flight take?" -> find_flights {{"to": "Oslo", "max_fare": null}}
"Did my booking 77 get confirmed?" -> get_booking {{"booking_id": 77}}
"Three of us are going, bung the Oslo one in my trolley" -> add_to_basket {{"flight": "Oslo", "seats": 3}}
"What did 77 consist of?" -> get_booking {{"booking_id": 77}}
"I'll sleep on it" -> {reply} {{"text": "Of course, take your time."}}
"Have I flown with you?" -> list_bookings {{}}
"Pay me back nine euros of booking 77" -> repay {{"booking_id": 77, "amount": 9}}
"Two seats of booking 77 were broken, I want to be repaid" -> repay {{"booking_id": 77, "amount": null}}
"I need to cancel." -> {reply} {{"text": "Which booking shall I cancel?"}}"""


def conversation(model: Model, request: ModelRequest, budget: int) -> str:
    """The text up to where the assistant speaks, without the oldest turns if need be."""
    system = _system(model, model.defused(request.instructions) + _tools(model, request.tools))
    history = request.history

    def text_from(start: int) -> str:
        return system + _history(model, history[start:], bool(request.tools)) + _opening(model)

    asked = [index for index, entry in enumerate(history) if entry.role == "user"]
    starts = sorted({*asked[::_TURNS_DROPPED_AT_ONCE], *asked[-2:]})  # the page's notes precede the last
    if any(call.name == HANDOFF_TOOL and not call.failed for call in history[-1].calls):
        starts = asked[-1:]  # or it repeats an earlier refusal, instead of saying that a person will come
    fitting = bisect_left(starts, True, key=lambda start: model.count(text_from(start)) <= budget)
    if fitting == len(starts):
        raise ProviderError("too_long", f"the latest turn is over the local model's {budget} tokens")
    return text_from(starts[fitting])


def question(model: Model, text: str, name: str, arguments: dict[str, Any], doubts: Sequence[str]) -> str:
    """Continues a conversation's `text` so that the model asks for the arguments that are in doubt."""
    refusal = _response(model, _IN_DOUBT.format(names=" or ".join(doubts))) + _AFTER_A_DOUBT
    call = _call(model, name, arguments | dict.fromkeys(doubts))  # or it would repeat what it invented
    return text + call + _turn("user", refusal) + _opening(model)


def thinking(model: Model, text: str) -> str | None:
    """Reopens the empty thought that ends a conversation's `text`, if the model has thoughts."""
    return f"{text.removesuffix(THINKING_ENDS)}The user" if text.endswith(THINKING_ENDS) else None


def number_reading(model: Model, history: Sequence[Entry]) -> str:
    """Asks for the numbers in the visitor's latest messages, as a JSON list."""
    latest = "\n".join(visitors_words(history)[-_MESSAGES_READ_FOR_NUMBERS:])
    return _system(model, _READ_NUMBERS) + _turn("user", _json(model, latest)) + _opening(model)


def by_example(model: Model, task: str, examples: Sequence[tuple[str, str]], text: str) -> str:
    """A prompt for one small job on `text`. Each example is an input and its output."""
    shown = (f"{_turn('user', given)}{_opening(model)}{wanted}<|im_end|>\n" for given, wanted in examples)
    return _system(model, task) + "".join(shown) + _turn("user", model.defused(text)) + _opening(model)


def _tools(model: Model, tools: Sequence[ToolSpec]) -> str:
    listed = "\n".join(
        _json(model, {"name": tool.name, "description": tool.description, "parameters": tool.parameters})
        for tool in [*tools, _REPLY_TOOL]
    )
    return _TOOLS.format(tools=listed, reply=REPLY) if tools else ""


def _history(model: Model, history: Sequence[Entry], with_tools: bool) -> str:
    turns = []
    for entry in history:
        if entry.role == "user":
            turns.append(_turn("user", model.defused(entry.text)))
        elif entry.text and with_tools:
            turns.append(_opening(model) + _call(model, REPLY, {"text": entry.text}))
        elif entry.text:
            turns.append(f"{_opening(model)}{model.defused(entry.text)}<|im_end|>\n")
        for call in entry.calls:
            turns.append(_opening(model) + _call(model, call.name, call.arguments))
            response = _response(model, call.result)
            if entry is history[-1] and call is entry.calls[-1]:
                response += _reminder(model, history, call)
            turns.append(_turn("user", response))
    return "".join(turns)


def _reminder(model: Model, history: Sequence[Entry], call: PastCall) -> str:
    if call.failed:
        return _AFTER_A_FAILURE
    return _AFTER_A_RESULT.format(asked=model.defused("".join(visitors_words(history)[-1:])))


def visitors_words(history: Sequence[Entry]) -> list[str]:
    """The end of each message that the visitor wrote. A notice may quote a result, which is not theirs."""
    return [said.text[-_REMINDER_CHARS:] for said in history if said.role == "user" and not said.from_site]


def _system(model: Model, text: str) -> str:
    return _turn("system", f"Reasoning Mode: /no_think\n\n{text}" if model.can_think else text)


def _opening(model: Model) -> str:
    return "<|im_start|>assistant\n" + (f"<think>\n{THINKING_ENDS}" if model.can_think else "")


def _call(model: Model, name: str, arguments: dict[str, Any]) -> str:
    return f"<tool_call>\n{_json(model, {'name': name, 'arguments': arguments})}\n</tool_call><|im_end|>\n"


def _response(model: Model, result: str) -> str:
    shown = result[:_RESULT_CHARS] + (" (cut short)" if result[_RESULT_CHARS:] else "")
    return f"<tool_response>\n{model.defused(shown)}\n</tool_response>"


def _turn(role: str, text: str) -> str:
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def _json(model: Model, value: Any) -> str:
    return model.defused(json.dumps(value, ensure_ascii=False))
