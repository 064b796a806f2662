"""The example shop as `scripts/demo` sets it up, on a throwaway database."""

import argparse
import io
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

PROJECT = Path(__file__).parents[1] / "example_project"
ADD_TO_CART = json.loads((PROJECT / "shop/static/shop/add_to_cart.json").read_text())


def option_parser(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--set", choices=["held_out", "tuning"], default="held_out")
    parser.add_argument("--model", default="local", metavar="PROVIDER:NAME")
    parser.add_argument("--base-url")
    return parser


@contextmanager
def opened(options):
    sys.path.insert(0, str(PROJECT))
    os.environ.update(
        DJANGO_SETTINGS_MODULE="config.settings", SHOP_MODEL=options.model, SHOP_EMBEDDINGS="local"
    )
    if options.base_url:
        os.environ["SHOP_BASE_URL"] = options.base_url
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings.DATABASES["default"]["NAME"] = Path(folder, "db.sqlite3")
        django.setup()
        for command in ("migrate", "seed", "masheev_index"):
            call_command(command, stdout=io.StringIO())
        yield


def new_chat():
    """As the signed-in customer, who has every tool."""
    from django.contrib.auth.models import User

    from masheev_django import Chat

    return Chat(user=User.objects.get(username="customer"), tools=[ADD_TO_CART])
