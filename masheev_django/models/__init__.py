from .approval import Approval, ApprovalState, Approver, Voided
from .attachment import Attachment, AttachmentChunk
from .call import CallKind, CallState, ToolCall
from .contact import Contact
from .conversation import Conversation, Event, Handoff
from .cookie_jar import CookieJar
from .desk import DeskEvent, DeskEventKind, Note, Queue, VisitorLookup
from .inbox import ClientToolPolicy, Inbox, InboxTool
from .knowledge import Article, PageSource, Readers
from .knowledge_index import IndexedDocument, IndexedSource, Passage, ShortVector, SourceChange, WordCount
from .limits.counter import Counter
from .limits.reservation import Reservation
from .limits.usage import DailyUsage, DayTotal, Feedback, Outcome
from .message import Message, MessageState, Role
from .session import ApiKey, Session
from .turn import Status, Turn

__all__ = [
    "ApiKey",
    "Approval",
    "ApprovalState",
    "Approver",
    "Article",
    "Attachment",
    "AttachmentChunk",
    "CallKind",
    "CallState",
    "ClientToolPolicy",
    "Contact",
    "Conversation",
    "CookieJar",
    "Counter",
    "DailyUsage",
    "DayTotal",
    "DeskEvent",
    "DeskEventKind",
    "Event",
    "Feedback",
    "Handoff",
    "Inbox",
    "InboxTool",
    "IndexedDocument",
    "IndexedSource",
    "Message",
    "MessageState",
    "Note",
    "Outcome",
    "PageSource",
    "Passage",
    "Queue",
    "Readers",
    "Reservation",
    "Role",
    "Session",
    "ShortVector",
    "SourceChange",
    "Status",
    "ToolCall",
    "Turn",
    "VisitorLookup",
    "Voided",
    "WordCount",
]
