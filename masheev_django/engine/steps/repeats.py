"""Keeps a regenerated turn from doing again what the turns that it replaces have done."""

from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Q

from ...models import ToolCall, Turn
from ...tools import BaseTool, Result, ToolError, failure, model_text
from ..state import outcomes

_ALREADY_MADE = "This call was already made, so it was not run again. Its result then:"


def replaced_calls(call: ToolCall) -> list[ToolCall]:
    """Returns the replaced turns' calls to the same tool that began, or may yet.

    One that failed counts too, since it may have acted first.
    """
    if not call.must_ask or call.attempts:
        return []
    turn = Turn.objects.get(pk=call.turn_id)
    earlier = ToolCall.objects.filter(
        Q(attempts__gt=0) | Q(finished_at=None),
        conversation=call.conversation_id,
        position__range=(turn.options["replaces_from"], turn.position),
        name=call.name,
    )
    return list(earlier.order_by("-position", "-index"))


def repeated_result(tool: BaseTool, call: ToolCall, earlier: Sequence[ToolCall]) -> Result | None:
    """Returns the result of the same call among `earlier`. It runs the site's validators."""
    same = next((each for each in earlier if _mean_the_same(tool, each, call)), None)
    if same is None:
        return None
    result = same.late_result or same.result
    text = f"{_ALREADY_MADE} {model_text(result) if result else outcomes.AWAITING_STAFF}"
    # Its cards are on the page already, and its events must not fire twice.
    repeated: Result = {"success": True, "data": text} if not result or result["success"] else failure(text)
    return repeated | {"display": "silent"}


def _mean_the_same(tool: BaseTool, one: ToolCall, other: ToolCall) -> bool:
    """A model that wrote 20 may write "20.00" next time, or spell out a default."""
    with suppress(ToolError):
        return one.arguments == other.arguments or tool.parse(one.arguments) == tool.parse(other.arguments)
    return False
