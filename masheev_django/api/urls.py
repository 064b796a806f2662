from django.urls import include, path

from . import attachments, contact, conversations, cookies, sessions

_one_conversation = [
    path("", conversations.ConversationView.as_view(), name="conversation"),
    path("messages/", conversations.MessagesView.as_view(), name="messages"),
    path("resume/", conversations.ResumeView.as_view(), name="resume"),
    path("arrived/", conversations.ArrivedView.as_view(), name="arrived"),
    path("withdraw/", conversations.WithdrawView.as_view(), name="withdraw"),
    path("stop/", conversations.StopView.as_view(), name="stop"),
    path("retry/", conversations.RetryView.as_view(), name="retry"),
    path("regenerate/", conversations.RegenerateView.as_view(), name="regenerate"),
    path("turn/", conversations.TurnView.as_view(), name="turn"),
    path("events/", conversations.EventsView.as_view(), name="events"),
    path("progress/", conversations.ProgressView.as_view(), name="progress"),
    path("rating/", conversations.RatingView.as_view(), name="rating"),
    path("handoff/", conversations.HandoffView.as_view(), name="handoff"),
    path("waiting/", contact.WaitingView.as_view(), name="waiting"),
    path("contact/", contact.ContactView.as_view(), name="contact"),
    path("seen/", contact.SeenView.as_view(), name="seen"),
]

urlpatterns = [
    path("attachments/", attachments.AttachmentsView.as_view(), name="attachments"),
    path("attachments/<uuid:attachment_id>/", attachments.AttachmentView.as_view(), name="attachment"),
    path("conversations/<uuid:conversation_id>/", include(_one_conversation)),
    path("conversations/", conversations.ConversationsView.as_view(), name="conversations"),
    path("csrf/", sessions.CsrfView.as_view(), name="csrf"),
    path("inboxes/<str:slug>/", sessions.AppearanceView.as_view(), name="appearance"),
    path("sessions/", sessions.SessionsView.as_view(), name="sessions"),
    path(
        "sessions/<uuid:session_id>/not-signed-out/",
        sessions.NotSignedOutView.as_view(),
        name="not-signed-out",
    ),
    path("sessions/current/", sessions.CurrentSessionView.as_view(), name="session"),
    path("sessions/current/cookies/", cookies.CookiesView.as_view(), name="session-cookies"),
    path("sessions/current/tools/", sessions.SessionToolsView.as_view(), name="session-tools"),
]
