"""Prints the description. It has settings of its own, so no site's hooks or defaults can change it."""

import json

import django
from django.conf import settings

if __name__ == "__main__":
    settings.configure(
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "masheev_django"],
        REST_FRAMEWORK={"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"},
    )
    django.setup()

    from .document import build_document

    print(json.dumps(build_document(), indent=2))
