from django.urls import include, path, re_path

from .api.linked_conversation import LinkedConversationView
from .api.sessions import SocketView, UnknownPathView

app_name = "masheev"

urlpatterns = [
    path("api/", include("masheev_django.api.urls")),
    path("socket/", SocketView.as_view(), name="socket"),
    path(
        "conversation/<uuid:conversation_id>/", LinkedConversationView.as_view(), name="linked-conversation"
    ),
    path("", include("masheev_django.interop.urls")),
    re_path(r"^api/", UnknownPathView.as_view()),
]
