"""The last step of `demo`, run in .venv: loads the shop's model, and then serves from the same process."""

import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from environment import ROOT, announce

from masheev_django.conf import config
from masheev_django.providers import provider_class


def main(port):
    sys.path.insert(0, str(ROOT / "example_project"))
    django.setup()
    model = config().models["default"]
    if model.provider == "local":
        announce("Loading the model (the first run fetches it; --model chooses another)")
        try:
            provider_class(model)(model)  # every provider in a process shares the loaded weights
        except ImproperlyConfigured as error:
            sys.exit(f"Failed: {error}")
    announce(f"Serving the shop at http://127.0.0.1:{port}/ (its admin is at /admin/)")
    # With "daphne" in INSTALLED_APPS, runserver is Daphne. Reloading would load the model again.
    execute_from_command_line(["manage.py", "runserver", "--noreload", port])


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
