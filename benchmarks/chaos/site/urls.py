from django.contrib.auth.models import User
from django.db import DatabaseError, InterfaceError
from django.http import HttpResponse
from django.urls import include, path

from masheev_django import MasheevError, decide_approval


def decide(request, approval_id, approved):
    try:
        staff, _ = User.objects.get_or_create(username="staff", is_staff=True, is_superuser=True)
        decide_approval(approval_id, by=staff, approved=bool(approved))
    except MasheevError as error:
        return HttpResponse(status=error.status)
    except (DatabaseError, InterfaceError):
        return HttpResponse(status=503)
    return HttpResponse()


urlpatterns = [
    path("masheev/", include("masheev_django.urls")),
    path("staff/<uuid:approval_id>/<int:approved>/", decide),
]
