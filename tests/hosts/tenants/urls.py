from django.contrib.staticfiles.views import serve
from django.urls import include, path
from django.views.generic import TemplateView
from rest_framework import generics, serializers
from rest_framework_simplejwt.views import TokenObtainPairView

from .models import Invoice


class InvoiceSerializer(serializers.ModelSerializer):
    class Meta:
        model = Invoice
        fields = ["id", "title"]


class InvoiceDetail(generics.RetrieveAPIView):
    serializer_class = InvoiceSerializer

    def get_queryset(self):
        return Invoice.objects.filter(owner=self.request.user)


urlpatterns = [
    path("token/", TokenObtainPairView.as_view()),
    path("invoices/<int:pk>/", InvoiceDetail.as_view(), name="invoice"),
    path("masheev/", include("masheev_django.urls")),
    path("static/<path:path>", serve, {"insecure": True}),
    path("front-end/", TemplateView.as_view(template_name="front_end.html")),
]
