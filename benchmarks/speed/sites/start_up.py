"""Starts a site with the admin, DRF, Channels and the apps in the arguments, and prints what that took."""

import json
import sys
import time

import django
from django.conf import settings
from django.contrib import admin
from django.urls import include, path, reverse

from . import settings as shared

PROVIDER_SDKS = ("openai", "anthropic", "mistralrs", "pydantic_ai")

apps = sys.argv[1:]
settings.configure(
    **{name: value for name, value in vars(shared).items() if name.isupper()}
    | {
        "INSTALLED_APPS": [
            *shared.INSTALLED_APPS,
            "django.contrib.admin",
            "rest_framework",
            "channels",
            *apps,
        ]
    },
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3"}},
    MASHEEV={"MODELS": {"default": {"PROVIDER": "openai", "MODEL": "scripted", "API_KEY": "unused"}}},
)
django.setup()

# What any site with an API view and a socket loads.
import channels.generic.websocket  # noqa: E402, F401
import rest_framework.views  # noqa: E402, F401

urlpatterns = [path("admin/", admin.site.urls)]
if apps:
    urlpatterns.append(path("masheev/", include("masheev_django.urls")))
reverse("admin:index")
print(json.dumps({"seconds": time.process_time(), "sdks": sum(sdk in sys.modules for sdk in PROVIDER_SDKS)}))
