"""Takes a visitor's or staff's decision on an approval."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ...errors import Conflict, Forbidden, NotFound
from ...models import Approval, ApprovalState, Approver, CallKind, CallState, Session, ToolCall, Voided
from ...protocol.client_frames import Decision
from ...text import storable
from ...tools import BaseTool, fingerprint
from ..base import compiled_sql, identity
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import abandon_call, finish_call, move_call, settle_approval
from ..state.transition import transition
from ..state.waiting.unseen import await_reading
from ..toolsets.available import find_server_tool
from .messages import Receipt

DECIDE_PERMISSION = "masheev.decide_approval"
_REASON_CHARS = 1000


def decide_as_visitor(session: Session, conversation_id: UUID, decision: Decision) -> Receipt:
    """Approves or declines a call that waits for this session's visitor."""
    with transition(conversation_id, session) as t:
        approval, call = _load(t, decision.approval_id)
        if approval.approver != Approver.VISITOR:
            raise Forbidden("staff_only", _("Only staff can decide this request."))
        receipt = _decide(t, approval, call, decision.approved, session.user, decision.reason)
        if not receipt.repeated:
            _follow_visitor(t, call, session)
        return receipt


def withdraw_request(session: Session, conversation_id: UUID, approval_id: UUID) -> Receipt:
    """Cancels a call of this visitor's that still waits for a decision, whoever is to make it."""
    with transition(conversation_id, session) as t:
        approval, call = _load(t, approval_id)
        receipt = _receipt(t, approval, call, ApprovalState.CANCELLED)
        if not receipt.repeated:
            abandon_call(t, call, outcomes.WITHDRAWN)
        return receipt


def why_not_decide(approval: Approval, user: Any) -> str | None:
    """Returns why this user may not decide this approval as staff, or `None` if they may."""
    if approval.approver != Approver.STAFF:
        return gettext("Only the visitor can decide this request.")
    tool = find_server_tool(approval.tool_name)
    asked_for_today = tool.approval_permission if tool else ""
    for permission in filter(None, (DECIDE_PERMISSION, approval.permission, asked_for_today)):
        if not (user.is_active and user.has_perm(permission)):
            return gettext("Deciding this request needs the permission %(name)s.") % {"name": permission}
    if approval.user_id is not None and approval.user_id == identity.user_key(user):
        return gettext("Nobody may decide their own request.")
    return None


def has_changed(tool: BaseTool, approvals: Iterable[Approval]) -> bool:
    """Tells whether any of the approvals was asked for another version of the tool."""
    shown = {approval.fingerprint for approval in approvals if approval.fingerprint}
    return bool(shown) and shown != {fingerprint(tool)}


def why_void(approval: Approval) -> Voided | None:
    """Says why approving a waiting request would run nothing, if that shows already. It runs site code."""
    session = identity.load_session(pk=approval.call.session_id) if approval.call else None
    if session and (lost := identity.lost_access(session)):
        return lost
    tool = find_server_tool(approval.tool_name)
    with suppress(ImproperlyConfigured):  # a broken tool is withheld, so its call will fail
        return Voided.CHANGED if tool and has_changed(tool, [approval]) else None
    return None


def decide_as_staff(
    approval_id: UUID,
    user: Any,
    approved: bool,
    reason: str = "",
    owner: Session | None = None,
    origin: str = "",
) -> Receipt:
    """Approves or declines a call that waits for staff."""
    conversation_id = Approval.objects.filter(pk=approval_id).values_list("conversation", flat=True).first()
    if conversation_id is None:
        raise NotFound("unknown_approval", _("There is no such request, or its conversation was deleted."))
    if user.pk is not None:
        # Its permissions may have been cached.
        user = get_user_model()._default_manager.get(pk=identity.user_key(user))
    with transition(conversation_id, owner) as t:
        approval, call = _load(t, approval_id)
        if refusal := why_not_decide(approval, user):
            raise Forbidden("not_allowed", refusal)
        before = t.conversation.seq
        receipt = _decide(t, approval, call, approved, user, reason)
        if not receipt.repeated:
            await_reading(t, before, origin)
        return receipt


def _load(t: Transition, approval_id: UUID) -> tuple[Approval, ToolCall]:
    t.rows.flush()  # it may have expired in this very transition
    approval = compiled_sql.find(Approval, conversation=t.conversation.pk, pk=approval_id)
    call = t.call(approval.call_id) if approval and approval.call_id else None
    if approval is None or call is None:
        raise NotFound("unknown_approval", "There is no such request in this conversation.")
    return approval, call


def _receipt(t: Transition, approval: Approval, call: ToolCall, wanted: ApprovalState) -> Receipt:
    """Refuses an approval that was closed in another way than the wanted one."""
    if approval.state not in (ApprovalState.PENDING, wanted):
        raise Conflict(f"already_{approval.state}", _("This request is no longer open."))
    return Receipt(t.conversation.pk, None if call.detached else call.turn_id, approval.state == wanted)


def _decide(
    t: Transition, approval: Approval, call: ToolCall, approved: bool, by: Any, reason: str
) -> Receipt:
    state = ApprovalState.APPROVED if approved else ApprovalState.DECLINED
    receipt = _receipt(t, approval, call, state)
    if receipt.repeated:
        return receipt
    reason = storable(reason.strip()[:_REASON_CHARS])
    settle_approval(t, call, state, by, reason)
    if approved:
        move_call(t, call, CallState.READY)
    else:
        finish_call(t, call, CallState.DECLINED, outcomes.declined(approval.approver, reason))
    return receipt


def _follow_visitor(t: Transition, call: ToolCall, session: Session) -> None:
    """Moves the turn to the session that decided, since after a reload the one that spoke is gone."""
    tools = (*session.tools, *t.turn.options.get("tools", ()))
    has_tool = session.page_origin if call.page_tool else any(tool["name"] == call.name for tool in tools)
    if call.kind != CallKind.CLIENT or has_tool:
        # A server call keeps the Django session, language and time zone in which it was shown, if it can.
        if call.session_id != session.pk and (call.kind == CallKind.CLIENT or _has_signed_out(call)):
            call.session_id = session.pk
        if not call.detached:
            t.turn.session_id = session.pk


def _has_signed_out(call: ToolCall) -> bool:
    speaker = identity.load_session(pk=call.session_id)
    return speaker is None or identity.is_revoked(speaker)
