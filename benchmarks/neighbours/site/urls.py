import os

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.urls import include, path


def home(request):
    return HttpResponse(f"{User.objects.count()} customers", headers={"X-Process": os.getpid()})


def sign_up(request, username):
    """Reads and then writes, as a form with a unique field does."""
    user = User.objects.filter(username=username).first() or User.objects.create_user(username)
    auth.login(request, user)
    return HttpResponse("Welcome.")


urlpatterns = [
    path("", home),
    path("sign-up/<username>/", sign_up),
    path("masheev/", include("masheev_django.urls")),
]
