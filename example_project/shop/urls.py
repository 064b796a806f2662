from django.contrib.auth.views import LoginView, LogoutView
from django.contrib.sitemaps.views import sitemap
from django.urls import include, path
from rest_framework.routers import SimpleRouter

from . import api, help, views

router = SimpleRouter(use_regex_path=False)
router.register("orders", api.OrderViewSet, basename="order")

urlpatterns = [
    path("", views.catalogue, name="catalogue"),
    path("products/<slug:slug>/", views.product, name="product"),
    path("cart/", views.cart, name="cart"),
    path("cart/add/", views.add_to_cart, name="add-to-cart"),
    path("cart/remove/<slug:slug>/", views.remove_from_cart, name="remove-from-cart"),
    path("checkout/", views.checkout, name="checkout"),
    path("orders/", views.orders, name="orders"),
    path("address/", views.address, name="address"),
    path("help/<slug:slug>/", help.page, name="help"),
    path("sitemap.xml", sitemap, {"sitemaps": {"help": help.HelpSitemap}}, name="sitemap"),
    path("login/", LoginView.as_view(template_name="shop/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("api/", include(router.urls)),
]
