from tests.settings import *  # noqa: F403

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "masheev_django",
    "benchmarks.chaos.site",
]
# Out of reach, but not lifted, so that they are still counted.
MASHEEV = {"LIMITS": {"MESSAGES_PER_MINUTE": 10**6, "VISITORS_PER_HOUR": 10**6, "TOKENS_PER_DAY": 10**12}}
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware"]
ROOT_URLCONF = "benchmarks.chaos.site.urls"
ASGI_APPLICATION = "benchmarks.chaos.site.asgi.application"
