from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path, re_path
from django.views.decorators.cache import never_cache
from rest_framework.routers import DefaultRouter

from . import api, ninja_api, pages, views

router = DefaultRouter()
router.register("orders", api.Orders, "order")

files = [
    path("secret/", views.crash),
    path("<path:name>/", views.inspect, name="file"),
]
urlpatterns = [
    path("api/", include((router.urls, "api"), namespace="v1")),
    path("api/plain/", api.Plain.as_view(), name="plain"),
    path("api/who/", api.Who.as_view(), name="who-session"),
    path("api/who/jwt/", api.WhoByJwt.as_view(), name="who-jwt"),
    path("api/who/wrapped/", never_cache(api.WhoByJwt.as_view()), name="who-wrapped"),
    path("api/who/basic/", api.WhoByBasic.as_view(), name="who-basic"),
    path("api/scoped/", api.Scoped.as_view(), name="scoped"),
    path("api/echo/", api.echo, name="echo"),
    path("orders/", views.OrderList.as_view(), name="orders"),
    path("orders/<int:pk>/edit/", views.OrderEdit.as_view(), name="edit"),
    path("orders/<int:pk>/edit-by-function/", views.edit_order, name="edit-by-function"),
    path("orders/<int:pk>/delete/", views.OrderDelete.as_view(), name="delete"),
    path("orders/search/", views.OrderSearch.as_view(), name="search"),
    path("contact/", views.Contact.as_view(), name="contact"),
    path("inspect/", views.inspect, name="inspect"),
    path("shops/<slug:shop>/files/", include((files, "files"))),
    re_path(r"^years/(\d+)/$", views.inspect, name="unnamed"),
    path("async/", views.who_async, name="async"),
    path("cached/", views.cached, name="cached"),
    path("cart/<sku>/", views.add_to_cart, name="cart"),
    path("sign-out/", views.sign_out, name="sign-out"),
    path("crash/", views.crash, name="crash"),
    path("answer/<kind>/", views.answer, name="answer"),
    *pages.urlpatterns,
    *ninja_api.urlpatterns,
    *i18n_patterns(path("local/", views.inspect, name="local")),
]
