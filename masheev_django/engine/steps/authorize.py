"""Whether a call may run now. Everything is loaded afresh, both before an approval and after it."""

import logging
from dataclasses import dataclass
from typing import Any

from ...models import Approver, Conversation, ToolCall
from ...tools import (
    ClientTool,
    Result,
    Tool,
    ToolContext,
    ToolError,
    failure,
    localised,
    registry,
    visitor_scope,
)
from ..base import identity
from ..state import outcomes
from ..state.calls import granted_approvals
from ..toolsets.available import ResolvedTool, Toolbox

logger = logging.getLogger("masheev.tools")


class Refused(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True, slots=True)
class CallContext:
    """The tool, who it would act for, and the approvals that the call has been given."""

    resolved: ResolvedTool
    ctx: ToolContext
    granted: dict[str, str]


@dataclass(frozen=True, slots=True)
class Authorization:
    arguments: dict[str, Any]
    ask: Approver | None = None
    sentence: str = ""


def load_call_context(conversation: Conversation, call: ToolCall, on_progress: Any) -> CallContext:
    granted = granted_approvals(call)
    session = identity.load_session(pk=call.session_id)
    revoked = session is None or identity.is_revoked(session)
    # Staff may take days to decide, and their decision stands even if the visitor has signed out since.
    if session is None or identity.is_disabled(session) or (revoked and Approver.STAFF not in granted):
        raise Refused(outcomes.not_run(outcomes.SIGNED_OUT))
    ctx = identity.tool_context(
        session, conversation, revoked=revoked, call_id=str(call.pk), on_progress=on_progress
    )
    resolved = Toolbox(session, conversation.turn_options).find(call.name, ctx)
    if resolved is None or resolved.kind != call.kind:
        raise Refused(outcomes.not_run(outcomes.NOT_AVAILABLE))
    if isinstance(resolved.tool, Tool):
        identity.loaded_django_session(session)  # here, so that a tool's thread need not connect for it
    return CallContext(resolved, ctx, granted)


def is_conditional(call: ToolCall) -> bool:
    tool = registry.get(call.name)
    return tool is not None and tool.conditional


def authorize(standing: CallContext, call: ToolCall) -> Authorization:
    """Runs the site's validators and its approval rule."""
    resolved, ctx, tool = standing.resolved, standing.ctx, standing.resolved.tool
    try:
        calls_site = isinstance(tool, Tool) and (tool.conditional or tool.computes_sentence)
        with visitor_scope(ctx) if calls_site else localised(ctx.visit):
            arguments = tool.parse(call.arguments)
            demanded: str | None
            if isinstance(tool, ClientTool):
                demanded = "visitor" if tool.needs_approval else None
            else:
                demanded = tool.approver(ctx, arguments)
            if standing.granted and isinstance(tool, Tool) and tool.computes_sentence:
                _check_still_true(set(standing.granted.values()), tool.sentence(ctx, arguments))
            if (
                demanded
                and Approver.STAFF in standing.granted
                and is_conditional(call)
                and not resolved.added_approval
            ):
                demanded = Approver.STAFF  # the rule has relaxed since staff gave what it asked for
            missing = {demanded, resolved.added_approval} - standing.granted.keys()
            # The visitor comes first, so that staff are not asked about something that nobody wants.
            ask = next((approver for approver in Approver if approver in missing), None)
            sentence = tool.sentence(ctx, arguments) if ask and not isinstance(tool, ClientTool) else ""
            return Authorization(arguments, ask, sentence)
    except Refused:
        raise
    except ToolError as error:
        with localised(ctx.visit):
            raise Refused(failure(error)) from None
    except Exception:
        logger.exception("Checking a call to %s failed.", call.name, extra={"call": str(call.pk)})
        raise Refused(outcomes.not_run(outcomes.CHECK_FAILED)) from None


def _check_still_true(approved: set[str], sentence: str) -> None:
    """A computed sentence shows what the arguments do not, such as an order's total, and that can change."""
    if approved != {sentence}:
        raise Refused(outcomes.not_run(outcomes.CHANGED))
