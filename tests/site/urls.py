from django.contrib import admin, auth
from django.contrib.staticfiles.views import serve
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.template import engines
from django.urls import include, path

from .models import Page


def page(request, path):
    stored = get_object_or_404(Page, path=path)
    template = engines["django"].from_string(stored.template)
    return HttpResponse(template.render(request=request), headers=stored.headers)


def login_as(request, username):
    auth.login(request, auth.get_user_model().objects.get_by_natural_key(username))
    return HttpResponse("Signed in.")


def logout(request):
    auth.logout(request)
    return HttpResponse("Signed out.")


urlpatterns = [
    path("admin/", admin.site.urls),
    path("masheev/", include("masheev_django.urls")),
    path("pages/<path:path>", page),
    path("login-as/<username>/", login_as),
    path("logout/", logout),
    path("static/<path:path>", serve, {"insecure": True}),
    path("favicon.ico", lambda request: HttpResponse(status=204)),
]
