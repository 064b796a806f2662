from django.contrib.auth.models import User
from django.db import DatabaseError, InterfaceError
from django.http import HttpResponse, JsonResponse
from django.urls import include, path

from masheev_django import MasheevError, decide_approval
from masheev_django.models import Approval, Counter, Reservation


def decide(request, approval_id, approved):
    try:
        staff, _ = User.objects.get_or_create(username="staff", is_staff=True, is_superuser=True)
        decide_approval(approval_id, by=staff, approved=bool(approved))
    except MasheevError as error:
        return HttpResponse(status=error.status)
    except (DatabaseError, InterfaceError):
        return HttpResponse(status=503)
    return HttpResponse()


def show(request, approval_id):
    try:
        approval = Approval.objects.get(pk=approval_id)
    except (DatabaseError, InterfaceError):
        return HttpResponse(status=503)
    return JsonResponse({str(approval.call_id): approval.sentence})


def budget(request):
    def total(ending):  # of every day, since a run may cross midnight
        rows = Counter.objects.filter(key__regex=rf"^tokens:\d+:[-\d]+{ending}$")
        return sum(rows.values_list("value", flat=True))

    reservations = list(map(str, Reservation.objects.all()))
    return JsonResponse({"reservations": reservations, "spent": total(""), "estimated": total(":estimated")})


urlpatterns = [
    path("budget/", budget),
    path("masheev/", include("masheev_django.urls")),
    path("staff/<uuid:approval_id>/", show),
    path("staff/<uuid:approval_id>/<int:approved>/", decide),
]
