from django.contrib.staticfiles.views import serve
from django.http import JsonResponse
from django.shortcuts import render
from django.urls import include, path
from django.views.decorators.cache import cache_page


@cache_page(24 * 3600)
def front(request):
    return render(request, "front.html")


def cart(request):
    return JsonResponse({"items": request.session.get("cart", [])})


urlpatterns = [
    path("", front),
    path("cart/", cart, name="cart"),
    path("help/chat/", include("masheev_django.urls")),
    path("static/<path:path>", serve, {"insecure": True}),
]
