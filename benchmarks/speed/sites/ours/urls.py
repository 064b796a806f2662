from django.urls import include, path

urlpatterns = [path("masheev/", include("masheev_django.urls"))]
