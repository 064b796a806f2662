"""Turns rows into the shapes that a visitor's client may see."""

from typing import Any

from ...conf import limits
from ...models import (
    Approval,
    Approver,
    CallKind,
    CallState,
    Conversation,
    Inbox,
    Message,
    Status,
    ToolCall,
    Turn,
)
from ...protocol.shapes import Appearance, ChatMessage, PendingAction, PendingApproval, ToolActivity
from ..base import compiled_sql

_CALL_ORDER = ("position", "index")
_CLIENT_LIMITS = (
    "client_tools",
    "tool_parameters",
    "description_chars",
    "message_chars",
    "result_bytes",
    "attachment_bytes",
    "attachments_per_message",
)


def appearance(inbox: Inbox) -> Appearance:
    fields = {name: getattr(inbox, name) for name in Appearance.model_fields.keys() - {"id", "limits"}}
    shown_limits = {name.upper(): getattr(limits(), name) for name in _CLIENT_LIMITS}
    return Appearance(id=inbox.slug, limits=shown_limits, **fields)


def chat_message(message: Message) -> ChatMessage:
    return ChatMessage.model_validate(
        {
            "id": message.pk,
            "role": str(message.role),
            "content": message.content,
            "state": str(message.state),
            "created_at": message.created_at,
            "client_message_id": message.client_id,
            "rating": message.rating or None,
            "sources": _sources(message),
            "attachments": message.files or None,
        }
    )


def _sources(message: Message) -> list[dict[str, Any]] | None:
    return [part for part in message.parts if part["type"] == "source"] or None


def shown(call: ToolCall) -> dict[str, Any]:
    """Returns the part of a call's result that is for the page. `data` and `error` are the model's alone."""
    result = call.result or {}
    parts = (
        ("display", "events") if result.get("display") == "silent" else ("display", "components", "events")
    )
    return {"state": str(call.outcome), **{part: result.get(part) for part in parts}}


def tool_activity(call: ToolCall) -> ToolActivity:
    return ToolActivity(id=call.pk, name=call.name, **shown(call))


def approval_fields(approval: Approval) -> dict[str, Any]:
    for_visitor = approval.approver == Approver.VISITOR
    return {
        "approval_id": approval.pk,
        "invocation_id": approval.call_id,
        "tool_name": approval.tool_name,
        "args": approval.arguments if for_visitor else {},
        "approver": str(approval.approver),
        "sentence": approval.sentence if for_visitor and approval.sentence else None,
        "expires_at": approval.expires_at,
    }


def open_calls_of(conversation: Conversation) -> list[ToolCall]:
    if not conversation.open_call_count:
        return []
    return compiled_sql.select(ToolCall, order=_CALL_ORDER, conversation=conversation.pk, finished_at=None)


def in_page(call: ToolCall) -> bool:
    """Tells whether a page or a program is running the call now."""
    return call.kind == CallKind.CLIENT and call.state == CallState.RUNNING


def turn_fields(turn: Turn, reply: Message | None = None) -> dict[str, Any]:
    """Returns a turn's fields but for `pendingAction`, which depends on who asks."""
    calls = []
    if turn.call_count:
        since = {"conversation": turn.conversation_id, "position__gt": turn.position}  # which is indexed
        calls = compiled_sql.select(ToolCall, order=_CALL_ORDER, turn_id=turn.pk, **since)
    if reply is None and turn.reply_id:
        reply = compiled_sql.find(Message, pk=turn.reply_id)
    fields: dict[str, Any] = {
        "conversation_id": turn.conversation_id,
        "turn_id": turn.pk,
        "message_id": turn.reply_id or turn.pk,
        "status": str(turn.status),
        "content": reply.content if reply else "",
        "sources": reply and _sources(reply),
        "tools": [tool_activity(call) for call in calls],
        "output": turn.output,
        "error": turn.error,
    }
    asking = [call for call in calls if call.state == CallState.AWAITING_APPROVAL]
    if asking and turn.status != Status.RUNNING:
        # The visitor's own come first, since those are the ones that a client can answer.
        first = min(asking, key=lambda call: call.asked != Approver.VISITOR)
        if approval := compiled_sql.find(Approval, call=first.pk, approver=first.asked):
            fields["pending_approval"] = PendingApproval(**approval_fields(approval))
    return fields


def pending_action(call: ToolCall) -> PendingAction:
    return PendingAction(
        execution_id=call.pk, tool_name=call.name, args=call.arguments, page_tool=call.page_tool
    )
