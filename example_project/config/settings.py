"""Settings for a demo on one's own computer. The key and DEBUG are not fit for a public site."""

import os
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent

SECRET_KEY = "django-insecure-example-shop"
DEBUG = True

INSTALLED_APPS = [
    "daphne",
    "shop",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.sitemaps",
    "django.contrib.staticfiles",
    "rest_framework",
    "masheev_django",
]

# scripts/demo sets these variables. Without them, a small model runs inside the server.
provider, _, model = os.environ.get("SHOP_MODEL", "local").partition(":")
MASHEEV = {
    "MODELS": {
        "default": {"PROVIDER": provider, "MODEL": model, "BASE_URL": os.environ.get("SHOP_BASE_URL")}
    },
    "PAGES": {"address": "The delivery address form: Name, Street, Postcode, City."},
}
# The vendors' own models read photos and PDFs. With any other, photos are for staff alone.
if provider in ("openai", "anthropic") and not os.environ.get("SHOP_BASE_URL"):
    MASHEEV["MODELS"]["default"]["INPUTS"] = ["image", "pdf"]
# Search by meaning, which fetches a small model. Without it, the help pages are searched by words.
if embeddings := os.environ.get("SHOP_EMBEDDINGS"):
    MASHEEV["EMBEDDINGS"] = {"PROVIDER": embeddings}

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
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
                "shop.cart.context_processor",
                "shop.help.context_processor",
            ]
        },
    }
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": BASE_DIR / "db.sqlite3",
        # SQLite ignores select_for_update(); this makes each transaction take the lock instead.
        "OPTIONS": {"transaction_mode": "IMMEDIATE"},
    }
}

ROOT_URLCONF = "config.urls"
ASGI_APPLICATION = "config.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"  # mail to visitors is printed

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "catalogue"
