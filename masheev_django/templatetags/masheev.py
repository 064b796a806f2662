"""`{% masheev_widget %}`"""

import json
from functools import lru_cache
from typing import Any

from django import template
from django.conf import global_settings, settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.shortcuts import resolve_url
from django.templatetags.static import static
from django.urls import NoReverseMatch, get_script_prefix, get_urlconf, is_valid_path, reverse
from django.utils.html import escape
from django.utils.safestring import SafeString
from django.utils.translation import get_language, get_language_bidi, gettext
from pydantic.alias_generators import to_camel

from .. import engine
from ..compat import django_csp_nonce
from ._strings import PAGE_TOOL_STRINGS, STRINGS

register = template.Library()

_CHOICES = {
    "mode": ("chat-widget", "embedded", "prompt-input"),
    "position": ("left", "right"),
    "color_scheme": ("light", "dark", "auto"),
}
_TEXTS = (
    "instructions",
    "agent_name",
    "greeting",
    "placeholder",
    "accent_color",
    "privacy_url",
    "sign_in_url",
)
_FLAGS = ("hide_header", "require_consent")


@register.simple_tag(takes_context=True)
def masheev_widget(context: Any, inbox: object = "default", **options: Any) -> SafeString:
    """The chat widget. It makes no query, and its HTML is the same for every visitor."""
    key = (
        str(getattr(inbox, "slug", inbox) or "default"),
        tuple((name, _checked(name, value)) for name, value in options.items()),
        get_language(),
        get_script_prefix(),
        get_urlconf(),
    )
    element, script = _markup(*key)
    if script is None:  # the element holds signed URLs too
        element, _ = _markup.__wrapped__(*key)
    return SafeString(
        f'{element}<script src="{script or _script_url()}"{_nonce_attribute(context)}></script>'
    )


def _checked(name: str, value: Any) -> object:
    """The option as a hashable value. `None`, as for a missing variable, leaves the inbox's setting."""
    if name not in (known := (*_CHOICES, *_TEXTS, *_FLAGS, "questions")):
        raise template.TemplateSyntaxError(f"masheev_widget has no option {name!r}; use {', '.join(known)}")
    if value is None or str(value) == "":
        return None
    if name in _FLAGS:
        return str(value).strip().lower() not in ("false", "no", "0")
    if name == "questions":
        questions = value if isinstance(value, list | tuple) else str(value).split("|")
        return tuple(text for question in questions if (text := str(question).strip()))
    if name in _TEXTS:
        return str(value)
    choice = str(value).strip().lower()
    if choice not in _CHOICES[name]:
        raise template.TemplateSyntaxError(
            f"masheev_widget's {name} cannot be {value!r}; use {', '.join(_CHOICES[name])}"
        )
    return choice


@lru_cache(maxsize=256)
def _markup(
    inbox: str, options: tuple[tuple[str, object], ...], language: str | None, *url_state: object
) -> tuple[str, str | None]:
    """The element, and the script's URL unless that is a signed one, which expires."""
    config = {to_camel(name): value for name, value in options if value is not None}
    if instructions := config.pop("instructions", None):
        config["signedInstructions"] = engine.sign_instructions(inbox, str(instructions))
    config |= {
        "inboxId": inbox,
        "url": _app_url(),
        "pageToolsUrl": static("masheev/page-tools.js"),
        "attachmentsUrl": static("masheev/attachments.js"),
        "language": language,
        "strings": {
            key: text
            for key, english in (STRINGS | PAGE_TOOL_STRINGS).items()
            if (text := gettext(english)) != english
        },
    }
    if "signInUrl" not in config and (login_url := _login_url(language)):
        config["signInUrl"] = login_url
    if get_language_bidi():
        config["dir"] = "rtl"
    # ASCII, since the page may name no charset.
    attribute = escape(json.dumps(config, separators=(",", ":")))
    script = _script_url()
    return f'<masheev-widget data-config="{attribute}"></masheev-widget>', None if "?" in script else script


def _app_url() -> str:
    try:
        return reverse("masheev:csrf").removesuffix("api/csrf/")
    except NoReverseMatch:
        raise ImproperlyConfigured(
            'masheev_widget needs path("masheev/", include("masheev_django.urls")) in your urlpatterns.'
        ) from None


def _login_url(language: str | None) -> str | None:
    """`LOGIN_URL`, unless that is Django's default and the site has no such page."""
    try:
        url = resolve_url(settings.LOGIN_URL or "")
    except NoReverseMatch:
        return None
    paths = (url, f"/{language}{url}")  # LocaleMiddleware redirects to the second
    is_missing = url == global_settings.LOGIN_URL and not any(
        is_valid_path(path, get_urlconf()) for path in paths
    )
    return None if is_missing else url


def _script_url() -> str:
    return escape(static("masheev/widget.js"))


def _nonce_attribute(context: Any) -> str:
    request = getattr(context, "request", None) or context.get("request")
    # Django's nonce, then django-csp's. Both are lazy, and falsy until they are read.
    for nonce in (
        context.get("csp_nonce"),
        django_csp_nonce(request),
        getattr(request, "csp_nonce", None),
    ):
        if nonce is not None:
            return f' nonce="{escape(nonce)}"'
    return ""


@receiver(setting_changed)
def _forget(**kwargs: Any) -> None:
    _markup.cache_clear()
