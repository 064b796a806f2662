"""Decides whether a call may run now. Everything is loaded afresh, both before an approval and after it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...models import Approver, CallKind, Conversation, ToolCall, Turn
from ...tools import Result, ToolContext, ToolError, failure, localised, visitor_scope
from ..base import compiled_sql, identity
from ..state import outcomes
from ..state.calls import ApprovalNeeded, granted_approvals
from ..toolsets.available import AvailableTools, ResolvedTool

logger = logging.getLogger("masheev.tools")


class Refused(Exception):
    """The call may not run, and `result` tells the model why."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True, slots=True)
class CallContext:
    """Who a call would act for, their tools, and each approver so far with the sentence that they read."""

    ctx: ToolContext
    tools: AvailableTools
    granted: dict[str, str]


@dataclass(frozen=True, slots=True)
class Authorization:
    """A call that may run, at once or after the approval in `ask`."""

    resolved: ResolvedTool
    ctx: ToolContext
    arguments: dict[str, Any]
    ask: ApprovalNeeded | None = None

    def run(self) -> Result:
        return self.resolved.toolset.run(self.resolved.tool, self.ctx, self.arguments)


def load_call_context(
    conversation: Conversation, call: ToolCall, on_progress: Callable[[str], None] | None = None
) -> CallContext:
    """Reads what `authorize` needs from the database. Raises `Refused` if the visitor has gone."""
    granted = granted_approvals(call)
    session = identity.load_session(pk=call.session_id)
    revoked = session is None or identity.is_revoked(session)
    # Staff may take days to decide, and their decision stands even if the visitor has signed out since.
    if session is None or identity.is_disabled(session) or (revoked and Approver.STAFF not in granted):
        raise Refused(outcomes.not_run(outcomes.SIGNED_OUT))
    ctx = identity.tool_context(
        session, conversation, revoked=revoked, call_id=str(call.pk), on_progress=on_progress
    )
    options = {}
    if call.kind == CallKind.CLIENT:  # its message may have brought the tool
        [[options]] = compiled_sql.values(Turn, ("options",), pk=conversation.turn_id)
    else:
        ctx.session.keys()  # loads it here, so that a tool's thread need not connect for it
    return CallContext(ctx, AvailableTools(session, options), granted)


def authorize(context: CallContext, call: ToolCall) -> Authorization:
    """Checks the tool's switch and permission, the arguments and the approval rule. Raises `Refused`.

    It runs the site's code, so call it on a tool thread.
    """
    ctx = context.ctx
    try:
        with localised(ctx.visit):
            resolved = context.tools.find(call.name, ctx)
        if resolved is None:
            raise Refused(outcomes.not_run(outcomes.NOT_AVAILABLE))
        has_rules = resolved.tool.conditional or resolved.tool.computes_sentence
        with visitor_scope(ctx) if has_rules else localised(ctx.visit):
            return _apply_rules(resolved, context, call)
    except Refused:
        raise
    except ToolError as error:
        with localised(ctx.visit):
            raise Refused(failure(error)) from None
    except Exception:
        logger.exception("Checking a call to %s failed.", call.name, extra={"call": str(call.pk)})
        raise Refused(outcomes.not_run(outcomes.CHECK_FAILED)) from None


def _apply_rules(resolved: ResolvedTool, context: CallContext, call: ToolCall) -> Authorization:
    tool, ctx, granted = resolved.tool, context.ctx, context.granted
    arguments = tool.parse(call.arguments)
    demanded = tool.approver(ctx, arguments)
    # A computed sentence shows what the arguments do not, such as an order's total, and that can change.
    if granted and tool.computes_sentence and set(granted.values()) != {tool.sentence(ctx, arguments)}:
        raise Refused(outcomes.not_run(outcomes.CHANGED))
    if demanded and tool.conditional and Approver.STAFF in granted and not resolved.override.approval:
        demanded = "staff"  # the rule has relaxed since staff gave what it asked for
    if not (approver := resolved.next_approver(demanded, granted)):
        return Authorization(resolved, ctx, arguments)
    shown = tool.shown_arguments(call.arguments)
    ask = ApprovalNeeded(approver, tool.sentence(ctx, arguments), shown, tool.approval_permission)
    return Authorization(resolved, ctx, arguments, ask)


def run_without_approval(conversation: Conversation, call: ToolCall) -> Result:
    """Checks and runs a call that is not stored, for `testing.call_tool`."""
    try:
        return authorize(load_call_context(conversation, call), call).run()
    except Refused as refusal:
        return refusal.result
