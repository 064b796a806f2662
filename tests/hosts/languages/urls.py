"""A site whose pages, and assistant, are under a language's prefix."""

from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path

urlpatterns = i18n_patterns(path("masheev/", include("masheev_django.urls")))
