"""Decides whether a call may run now. Everything is loaded afresh, both before an approval and after it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from django.utils import translation

from ...models import Approval, Approver, CallKind, Conversation, ToolCall, Turn, Voided
from ...models.attachment import naming_files_of
from ...tools import (
    BaseTool,
    Result,
    Tool,
    ToolContext,
    ToolError,
    failure,
    fingerprint,
    localised,
    visitor_scope,
)
from ..base import compiled_sql, identity
from ..flows.approvals import has_changed, why_not_decide
from ..flows.cookies import cookies_for_call
from ..state import outcomes
from ..state.calls import ApprovalNeeded, granted_approvals
from ..toolsets.available import AvailableTools, ResolvedTool, find_server_tool
from ..toolsets.page import OpenPage
from .repeats import repeated_result, replaced_calls

logger = logging.getLogger("masheev.tools")


class Refused(Exception):
    """The call may not run, and `result` tells the model why."""

    def __init__(self, result: Result, voided: str = "") -> None:
        self.result, self.voided = result, voided

    @classmethod
    def voiding(cls, voided: Voided) -> Self:
        """Refuses a call whose approvals no longer count."""
        return cls(outcomes.not_run(outcomes.OF_VOIDED[voided]), voided)


class Repeated(Refused):
    """A turn that was regenerated has made this call already."""


@dataclass(frozen=True, slots=True)
class CallContext:
    """Who a call would act for, their tools, and its approvals so far."""

    ctx: ToolContext
    tools: AvailableTools
    granted: dict[str, Approval]
    decider: Any = None  # the member of staff who approved it, as they are now
    replaced: Sequence[ToolCall] = ()  # the calls that it must not repeat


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
    if session and (lost := identity.lost_access(session)):
        raise Refused.voiding(lost)
    revoked = session is None or identity.is_revoked(session)
    # Staff may take days to decide, and their decision stands even if the visitor has signed out since.
    if session is None or (revoked and Approver.STAFF not in granted):
        raise Refused(outcomes.not_run(outcomes.SIGNED_OUT))
    if _follows_unopened_page(call):
        raise Refused(outcomes.not_run(outcomes.PAGE_NOT_OPENED))
    cookies = cookies_for_call(session, call.name, revoked=revoked)
    ctx = identity.tool_context(
        session,
        conversation,
        revoked=revoked,
        call_id=str(call.pk),
        on_progress=on_progress,
        cookie_jar=cookies,
    )
    options = {}
    if call.kind == CallKind.CLIENT:  # its message may have brought the tool
        [[options]] = compiled_sql.values(Turn, ("options",), pk=conversation.turn_id)
    else:
        ctx.session.keys()  # loads it here, so that a tool's thread need not connect for it
    by_staff = granted.get(Approver.STAFF)
    decider = identity.load_user(by_staff.decided_by_id) if by_staff else None
    return CallContext(ctx, AvailableTools(session, options), granted, decider, replaced_calls(call))


def _follows_unopened_page(call: ToolCall) -> bool:
    if not (call.page_tool and call.index):
        return False
    reply = ToolCall.objects.filter(conversation=call.conversation_id, position=call.position)
    results = reply.filter(index__lt=call.index, name=OpenPage.name).values_list("result", flat=True)
    return not all(result and result["success"] for result in results)


def authorize(context: CallContext, call: ToolCall) -> Authorization:
    """Checks the tool's switch and permission, the arguments and the approval rule. Raises `Refused`.

    It runs the site's code, so call it on a tool thread.
    """
    with _checking(context, call) as resolved:
        return _apply_rules(resolved, context, call)


def cookie_paths(context: CallContext, call: ToolCall) -> list[str]:
    """Lists where a view tool's call would go. As `authorize`, it raises `Refused` and runs site code."""
    with _checking(context, call) as resolved:
        return resolved.tool.cookie_paths(call.arguments) if isinstance(resolved.tool, Tool) else []


@contextmanager
def _checking(context: CallContext, call: ToolCall) -> Iterator[ResolvedTool]:
    """Finds the call's tool among the visitor's, and turns whatever goes wrong into `Refused`."""
    ctx = context.ctx
    tool = find_server_tool(call.name)
    has_rules = tool and (tool.checks_permission or tool.conditional or tool.computes_sentence)
    try:
        with visitor_scope(ctx) if has_rules or context.decider else localised(ctx.visit):
            resolved = context.tools.find(call.name, ctx)
            if resolved is None or resolved.tool.is_page_tool != bool(call.page_tool):
                raise Refused(outcomes.not_run(outcomes.NOT_AVAILABLE))
            with naming_files_of(ctx.conversation.pk):
                yield resolved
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
    if call.attempts and not tool.idempotent:  # it was when this call's first attempt began
        raise Refused(outcomes.unknown(outcomes.RUNNER_LOST))
    if result := repeated_result(tool, call, context.replaced):
        raise Repeated(result)
    if has_changed(tool, granted.values()):
        raise Refused.voiding(Voided.CHANGED)
    if (by_staff := granted.get(Approver.STAFF)) and (
        context.decider is None or why_not_decide(by_staff, context.decider)
    ):
        raise Refused.voiding(Voided.DECIDER)
    arguments = tool.parse(call.arguments)
    demanded = tool.approver(ctx, arguments)
    if not all(_reads_as_shown(approval, tool, ctx, call, arguments) for approval in granted.values()):
        raise Refused.voiding(Voided.CHANGED)
    if demanded and tool.conditional and Approver.STAFF in granted and not resolved.override.approval:
        demanded = "staff"  # the rule has relaxed since staff gave what it asked for
    if not (approver := resolved.next_approver(demanded, granted, must_ask=call.must_ask)):
        return Authorization(resolved, ctx, arguments)
    ask = ApprovalNeeded(
        approver,
        tool.sentence(ctx, arguments),
        tool.shown_arguments(call.arguments),
        tool.approval_permission,
        fingerprint(tool),
        translation.get_language() or "",
    )
    return Authorization(resolved, ctx, arguments, ask)


def _reads_as_shown(
    approval: Approval, tool: BaseTool, ctx: ToolContext, call: ToolCall, arguments: dict[str, Any]
) -> bool:
    """Compares what can change while the tool does not: the visitor's time zone, or an order's total."""
    if approval.fingerprint:
        if tool.shown_arguments(call.arguments) != approval.arguments:
            return False
        if not tool.computes_sentence:
            return True
    elif not approval.sentence:  # without a fingerprint, only the sentence says what the tool was
        return True
    with translation.override(approval.language or translation.get_language()):
        return tool.sentence(ctx, arguments) == approval.sentence


def run_without_approval(conversation: Conversation, call: ToolCall) -> Result:
    """Checks and runs a call that is not stored, for `testing.call_tool`."""
    try:
        return authorize(load_call_context(conversation, call), call).run()
    except Refused as refusal:
        return refusal.result
