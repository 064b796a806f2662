"""The template tag for Jinja2: add `masheev_django.jinja.MasheevExtension` to the backend's `extensions`."""

from jinja2 import Environment, pass_context
from jinja2.ext import Extension

from .templatetags.masheev import masheev_widget


class MasheevExtension(Extension):
    """Adds `{{ masheev_widget() }}`, which takes the tag's arguments."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        environment.globals["masheev_widget"] = pass_context(masheev_widget)
