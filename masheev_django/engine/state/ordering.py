"""Which calls may start. Those of one reply that are not read-only go one at a time, in the model's order."""

from collections.abc import Callable, Sequence

from ...models import CallKind, CallState, ToolCall
from .base import Transition

_HOLD_SECONDS = 15


def _in_line_with(call: ToolCall, open_calls: Sequence[ToolCall]) -> list[ToolCall]:
    """Returns the other calls that must not overlap this one."""
    if call.read_only:
        return []
    return [c for c in open_calls if c.position == call.position and not c.read_only and c.pk != call.pk]


def _is_in_flight(call: ToolCall) -> bool:
    return call.state in (CallState.OFFERED, CallState.RUNNING)


def _page_may_change_first(call: ToolCall, open_calls: Sequence[ToolCall]) -> bool:
    """A page tool works on the page as earlier calls leave it, so it awaits their approvals too."""
    return bool(call.page_tool) and any(
        c.position == call.position
        and c.index < call.index
        and c.kind == CallKind.CLIENT
        and (c.page_tool or not c.read_only)
        for c in open_calls
    )


def startable(
    open_calls: Sequence[ToolCall], has_begun: Callable[[ToolCall], bool] = lambda call: False
) -> list[ToolCall]:
    """Returns the ready calls whose turn it is. One that is being checked already keeps its place."""
    busy = {call.position for call in open_calls if not call.read_only and _is_in_flight(call)}
    ready = [call for call in open_calls if call.state == CallState.READY and not call.held_until]
    chosen = []
    for call in sorted(ready, key=lambda call: not has_begun(call)):
        if _page_may_change_first(call, open_calls):
            continue
        if call.read_only:
            chosen.append(call)
        elif call.position not in busy:
            busy.add(call.position)
            chosen.append(call)
    return chosen


def must_wait(call: ToolCall, open_calls: Sequence[ToolCall]) -> bool:
    """Tells whether the call would overlap another if it started now."""
    return bool(call.held_until) or any(map(_is_in_flight, _in_line_with(call, open_calls)))


def behind_a_page(open_calls: Sequence[ToolCall]) -> list[ToolCall]:
    """Returns the ready calls that cannot start until another has ended in the page."""
    in_page = {
        c.position for c in open_calls if c.kind == CallKind.CLIENT and not c.read_only and _is_in_flight(c)
    }
    return [
        c
        for c in open_calls
        if c.state == CallState.READY
        and ((not c.read_only and c.position in in_page) or _page_may_change_first(c, open_calls))
    ]


def hold_calls_behind(t: Transition, call: ToolCall) -> None:
    """Keeps the others back for a while, since this call is being closed although its code may run on."""
    for other in _in_line_with(call, t.open_calls):
        other.held_until = t.after(_HOLD_SECONDS)


def release_calls_behind(t: Transition, call: ToolCall) -> None:
    """Lets the others start, now that this call's code has ended."""
    for other in _in_line_with(call, t.open_calls):
        other.held_until = None
