from tests.settings import *  # noqa: F403

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "masheev_django",
    "benchmarks.chaos.site",
]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware"]
ROOT_URLCONF = "benchmarks.chaos.site.urls"
ASGI_APPLICATION = "benchmarks.chaos.site.asgi.application"
