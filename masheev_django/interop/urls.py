from django.urls import path, re_path

from .ag_ui.views import RunView
from .cognipeer import views as cognipeer

_ONE = "sdk/conversation/<uuid:conversation_id>"

urlpatterns = [
    path("api/ag-ui/", RunView.as_view(), name="ag-ui"),
    path("sdk/conversation", cognipeer.CreateView.as_view()),
    path("sdk/conversation/list", cognipeer.ListView.as_view()),
    path(_ONE, cognipeer.ConversationView.as_view()),
    path(f"{_ONE}/message", cognipeer.MessagesView.as_view()),
    path(f"{_ONE}/message/<str:message_id>/resume", cognipeer.ResumeView.as_view()),
    re_path(r"^sdk/", cognipeer.UnknownPathView.as_view()),
]
