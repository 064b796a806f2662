from django.http import JsonResponse
from django.urls import path

from tests.site.urls import urlpatterns as site


def items_of(request):
    return request.get_signed_cookie("basket", "").split()


def basket(request):
    return JsonResponse({"items": items_of(request)})


def add(request, item):
    response = JsonResponse({"added": item})
    items = " ".join([*items_of(request), item])
    response.set_signed_cookie("basket", items, max_age=3600, httponly=True, samesite="Lax")
    return response


def empty(request):
    response = JsonResponse({"emptied": True})
    response.delete_cookie("basket")
    return response


urlpatterns = [
    path("basket/", basket, name="basket"),
    path("basket/add/<item>/", add, name="add"),
    path("basket/empty/", empty, name="empty"),
    *site,
]
