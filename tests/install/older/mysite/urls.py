from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.urls import path
from django.views.generic import TemplateView
from django.views.static import serve
from shop.views import OrderDetail

urlpatterns = [
    path("", TemplateView.as_view(template_name="front.html")),
    path("login/", LoginView.as_view(), name="login"),
    path("orders/<int:pk>/", OrderDetail.as_view(), name="order-detail"),
    path("static/<path:path>", login_not_required(serve), {"document_root": "collected"}),
]
