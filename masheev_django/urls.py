from django.urls import include, path, re_path

from .api.sessions import SocketView, UnknownPathView

app_name = "masheev"

urlpatterns = [
    path("api/", include("masheev_django.api.urls")),
    path("socket/", SocketView.as_view(), name="socket"),
    path("", include("masheev_django.interop.urls")),
    re_path(r"^api/", UnknownPathView.as_view()),
]
