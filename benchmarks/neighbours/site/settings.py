from tests.settings import *  # noqa: F403

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "masheev_django",
    "benchmarks.neighbours.site",
]
ROOT_URLCONF = "benchmarks.neighbours.site.urls"
EMAIL_BACKEND = "benchmarks.neighbours.site.hooks.HungMail"
MASHEEV = {
    "INSTRUCTIONS": "benchmarks.neighbours.site.hooks.instructions",
    "TRUSTED_PROXIES": 1,  # so that each visitor can have an address
    "LIMITS": {"TOOL_CALLS_PER_TURN": 100},
}
