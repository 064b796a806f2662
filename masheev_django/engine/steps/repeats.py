"""Keeps a regenerated turn from doing again what the turns that it replaces have done."""

from ...models import CallState, ToolCall
from ...tools import Result, failure, model_text
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import finish_call

_ALREADY_MADE = "This call was already made, so it was not run again. Its result then:"
_HARMLESS = (CallState.FAILED, CallState.DECLINED, CallState.EXPIRED, CallState.CANCELLED)


def guard_against_repeat(t: Transition, call: ToolCall) -> None:
    """Answers a call that was made already. Any other may be the same act in other words, so it must ask."""
    if result := _earlier_result(t, call):
        finish_call(t, call, CallState.CANCELLED, result)
    else:
        call.must_ask = True


def _earlier_result(t: Transition, call: ToolCall) -> Result | None:
    """Returns the result of the same call in a replaced turn, if that acted or may yet act."""
    earlier = ToolCall.objects.filter(
        conversation=call.conversation_id,
        position__range=(t.turn.options["replaces_from"], t.turn.position),
        name=call.name,
    ).exclude(state__in=_HARMLESS)
    same = next((each for each in earlier if each.arguments == call.arguments), None)
    if same is None:
        return None
    result = same.late_result or same.result
    text = f"{_ALREADY_MADE} {model_text(result) if result else outcomes.AWAITING_STAFF}"
    # Its cards are on the page already, and its events must not fire twice.
    repeated: Result = {"success": True, "data": text} if not result or result["success"] else failure(text)
    return repeated | {"display": "silent"}
