from urllib.parse import quote

from django.http import JsonResponse
from django.urls import path

from tests.site.models import Entry, Release
from tests.site.urls import urlpatterns as site
from tests.support import wait_until


def items_of(request, name):
    return request.get_signed_cookie(name, "").split()


def cookie_of(shop):
    """Each shop has a basket that only its own pages are sent."""
    return ("shop_basket", quote(f"/shops/{shop}/")) if shop else ("basket", "/")


def basket(request, shop=""):
    return JsonResponse({"items": items_of(request, cookie_of(shop)[0])})


def add(request, item, shop=""):
    name, where = cookie_of(shop)
    response = JsonResponse({"added": item})
    items = " ".join([*items_of(request, name), item])
    response.set_signed_cookie(name, items, path=where, max_age=3600, httponly=True, samesite="Lax")
    if item == "slow":
        Entry.objects.create(tool="add")
        wait_until(lambda: Release.objects.exists())
    return response


def empty(request):
    response = JsonResponse({"emptied": True})
    response.delete_cookie("basket")
    return response


urlpatterns = [
    path("basket/", basket, name="basket"),
    path("basket/add/<item>/", add, name="add"),
    path("basket/empty/", empty, name="empty"),
    path("shops/<shop>/basket/", basket, name="shop-basket"),
    path("shops/<shop>/basket/add/<item>/", add, name="shop-add"),
    *site,
]
