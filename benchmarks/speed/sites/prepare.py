"""Makes a site's tables and its signed-in user, and prints the credentials as JSON."""

import json

import django
from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.test import Client

from .shop import INSTRUCTIONS

django.setup()
call_command("migrate", verbosity=0)
user, _ = get_user_model().objects.get_or_create(username="customer")
browser = Client()
browser.force_login(user)
credentials = {"session_key": browser.session.session_key}

if apps.is_installed("masheev_django"):
    from masheev_django.models import ApiKey, Inbox

    Inbox.objects.update(instructions=INSTRUCTIONS)
    _, credentials["api_key"] = ApiKey.issue(inbox=Inbox.objects.get(), user=user, name="benchmark")

print(json.dumps(credentials))
