"""What each endpoint takes and gives. If one is missing here, the description does not build."""

from dataclasses import dataclass

from ...api import attachments, contact, conversations, cookies, sessions
from ...protocol import http
from ...protocol.client_frames import NewMessage
from ...protocol.shapes import Appearance, Shape, Turn, UploadedFile


@dataclass(frozen=True, slots=True)
class Operation:
    id: str
    summary: str
    body: type[Shape] | None = None
    query: type[Shape] | None = None
    answer: type[Shape] | None = None
    status: int = 200
    takes_file: bool = False
    gives_file: bool = False


def _turn(id: str, summary: str, body: type[Shape] | None = None, status: int = 200) -> Operation:
    return Operation(id, summary, body, http.TurnQuery, Turn, status)


OPERATIONS: dict[tuple[str, type], Operation] = {
    ("GET", sessions.CsrfView): Operation(
        "getCsrfToken", "Get the header that a signed-in page needs to open a session", answer=http.CsrfToken
    ),
    ("GET", sessions.AppearanceView): Operation(
        "getInbox", "Get an inbox's appearance and limits", answer=Appearance
    ),
    ("POST", sessions.SessionsView): Operation(
        "openSession", "Open a session", http.OpenSession, answer=http.OpenedSession, status=201
    ),
    ("GET", sessions.CurrentSessionView): Operation(
        "checkSession", "Ask whether the session still stands", status=204
    ),
    ("GET", sessions.NotSignedOutView): Operation(
        "checkNotSignedOut", "Tell an expired login from a sign-out", status=204
    ),
    ("PUT", sessions.SessionToolsView): Operation(
        "updateTools", "Replace the session's client tools", http.SessionTools, answer=http.SessionTools
    ),
    ("POST", cookies.CookiesView): Operation(
        "exchangeCookies",
        "Show view tools the browser's cookies, and get those that they set",
        http.ExchangeCookies,
        answer=http.CookiesExchanged,
    ),
    ("POST", attachments.AttachmentsView): Operation(
        "uploadAttachment", "Upload a file for a message", answer=UploadedFile, status=201, takes_file=True
    ),
    ("GET", attachments.AttachmentView): Operation("getAttachment", "Download a file", gives_file=True),
    ("DELETE", attachments.AttachmentView): Operation(
        "discardAttachment", "Delete a file that has not been sent", status=204
    ),
    ("GET", conversations.ConversationsView): Operation(
        "listConversations", "List conversations", query=http.PageQuery, answer=http.ConversationPage
    ),
    ("POST", conversations.ConversationsView): _turn(
        "createConversation", "Start a conversation", http.NewConversation, 201
    ),
    ("GET", conversations.ConversationView): Operation(
        "getConversation", "Read a conversation", answer=http.Transcript
    ),
    ("DELETE", conversations.ConversationView): Operation(
        "deleteConversation", "Delete a conversation", status=204
    ),
    ("POST", conversations.MessagesView): _turn("sendMessage", "Send a message", NewMessage),
    ("POST", conversations.ResumeView): _turn("resume", "Send a tool's result or a decision", http.Resume),
    ("POST", conversations.ArrivedView): _turn("arrive", "Go on with the turn on a new page", http.Arrival),
    ("POST", conversations.WithdrawView): _turn("withdraw", "Take back a waiting request", http.Withdrawal),
    ("POST", conversations.StopView): _turn("stop", "Stop the turn"),
    ("POST", conversations.RetryView): _turn("retry", "Try a failed turn again", http.RetryRequest),
    ("POST", conversations.RegenerateView): _turn(
        "regenerate", "Answer the last message again, or an edit of it", http.Regeneration
    ),
    ("GET", conversations.TurnView): _turn("getTurn", "Wait for a turn to end or pause"),
    ("GET", conversations.EventsView): Operation(
        "getEvents", "Read the frames that the socket would send", query=http.EventsQuery, answer=http.Events
    ),
    ("POST", conversations.ProgressView): Operation(
        "reportProgress", "Say what a client tool is doing", http.Progress, status=204
    ),
    ("POST", conversations.RatingView): Operation("rate", "Rate an answer", http.Rating, status=204),
    ("GET", contact.WaitingView): Operation("getWaiting", "Ask when staff will answer", answer=http.Waiting),
    ("POST", contact.ContactView): Operation(
        "leaveAddress", "Say where the visitor can be reached", http.ContactRequest, answer=http.Waiting
    ),
    ("POST", contact.SeenView): Operation(
        "reportSeen", "Say what the visitor has seen", http.Seen, answer=http.Waiting
    ),
    ("POST", conversations.HandoffView): Operation(
        "requestHandoff", "Ask for a person", http.HandoffRequest, status=204
    ),
}
