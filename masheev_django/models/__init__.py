from .approval import Approval, ApprovalState, Approver
from .call import CallKind, CallState, ToolCall
from .conversation import Conversation, Event, Handoff, Status
from .counter import Counter
from .inbox import ClientToolPolicy, Inbox, InboxTool
from .message import Message, MessageState, Role
from .session import ApiKey, Session

__all__ = [
    "ApiKey",
    "Approval",
    "ApprovalState",
    "Approver",
    "CallKind",
    "CallState",
    "ClientToolPolicy",
    "Conversation",
    "Counter",
    "Event",
    "Handoff",
    "Inbox",
    "InboxTool",
    "Message",
    "MessageState",
    "Role",
    "Session",
    "Status",
    "ToolCall",
]
