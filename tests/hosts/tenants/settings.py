"""An API with a tenant for each host and JWTs for sign-in. Its front end is on another origin."""

from tests.settings import *  # noqa: F403
from tests.settings import MASHEEV

JWT = ["rest_framework_simplejwt.authentication.JWTAuthentication"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.staticfiles",
    "rest_framework",
    "masheev_django",
    "tests.hosts.tenants",
]
MIDDLEWARE = ["django.middleware.common.CommonMiddleware", "tests.hosts.tenants.tenancy.middleware"]
ROOT_URLCONF = "tests.hosts.tenants.urls"
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": JWT,
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
}
MASHEEV = MASHEEV | {
    "AUTHENTICATION_CLASSES": JWT,
    "CONTEXT": "tests.hosts.tenants.tenancy.context",
    "INSTRUCTIONS": "tests.hosts.tenants.tenancy.instructions",
    "AROUND_TOOL": "tests.hosts.tenants.tenancy.around_tool",
}
