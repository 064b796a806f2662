"""The site that the tests run against. `TEST_DATABASE=postgresql` switches it from SQLite."""

import os

SECRET_KEY = "a-key-for-tests-only-and-long-enough-to-sign-a-jwt"
ALLOWED_HOSTS = ["testserver", "127.0.0.1", ".localhost"]
ROOT_URLCONF = "tests.site.urls"
ASGI_APPLICATION = "tests.site.asgi.application"
WSGI_APPLICATION = "tests.site.wsgi.application"
STATIC_URL = "/static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TIME_ZONE = "UTC"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "masheev_django",
    "tests.site",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# conftest.py points either at a throwaway file or server.
DATABASES = {
    "default": {
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
        "postgresql": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"},
    }[os.environ.get("TEST_DATABASE", "sqlite")]
}

MASHEEV = {
    "MODELS": {
        "default": {"PROVIDER": "tests.site.no_model.NoModel", "MODEL": "scripted", "API_KEY": "test-key"}
    },
    "LIMITS": {
        "MESSAGES_PER_MINUTE": None,
        "SESSIONS_PER_MINUTE": None,
        "VISITORS_PER_HOUR": None,
        "TOKENS_PER_DAY": None,
        "BURST_SECONDS": None,
    },
}
