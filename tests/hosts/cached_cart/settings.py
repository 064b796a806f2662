"""A site with no accounts, whose only page is cached for a day."""

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

INSTALLED_APPS = [*(app for app in INSTALLED_APPS if app != "tests.site"), "tests.hosts.cached_cart"]
ROOT_URLCONF = "tests.hosts.cached_cart.urls"
