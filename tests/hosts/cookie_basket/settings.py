"""A site that keeps a guest's basket in an HttpOnly cookie."""

from tests.settings import *  # noqa: F403
from tests.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.hosts.cookie_basket"]
ROOT_URLCONF = "tests.hosts.cookie_basket.urls"
