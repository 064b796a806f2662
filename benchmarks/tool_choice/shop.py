"""What the example shop really sends its model."""

import io
import json
import os
import sys
import tempfile
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

PROJECT = Path(__file__).parents[2] / "example_project"


def shop_request():
    """The instructions and tools of a signed-in customer's turn, recorded on a throwaway database."""
    sys.path.insert(0, str(PROJECT))
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings.DATABASES["default"]["NAME"] = Path(folder, "db.sqlite3")
        django.setup()
        from django.contrib.auth.models import User

        from masheev_django import Chat
        from masheev_django.testing import scripted_model

        call_command("migrate", verbosity=0)
        call_command("seed", stdout=io.StringIO())
        add_to_cart = json.loads((PROJECT / "shop/static/shop/add_to_cart.json").read_text())
        with scripted_model("Hello.") as model:
            Chat(user=User.objects.get(username="customer"), tools=[add_to_cart]).send("Hello")
    return model.requests[0]
