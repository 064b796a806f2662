"""Forms and fields that accept input as people type it."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.text import normalize_newlines
from django.utils.translation import gettext

from ...api.origins import normal_origin
from ...tools import registry
from ...tools.declaring.options import name_problem

_MOST_LINES = 100


def textarea(rows: int, **attrs: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "vLargeTextField", "dir": "auto", **attrs})


class TextField(forms.CharField):
    """Text with normalised line ends. A browser's CRLF would read as a change and count double."""

    def to_python(self, value: Any) -> str:
        return normalize_newlines(super().to_python(value) or "")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class MessageForm(forms.Form):
    """One chat message, typed by staff."""

    content = TextField(widget=textarea(2))


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


class LinesField(forms.Field):
    """A list, one item to a line. Items that can hold no spaces may also be set apart by commas."""

    def __init__(self, clean_item: Callable[[str], str] | None = None, **kwargs: Any) -> None:
        super().__init__(required=False, widget=textarea(2), **kwargs)
        self._clean_item = clean_item

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        text = TextField(required=False).clean(value)
        parts = split_words(text) if self._clean_item else text.split("\n")
        items = [item for part in parts if (item := part.strip())]
        if len(items) > _MOST_LINES:
            raise ValidationError(gettext("List at most %(most)s.") % {"most": _MOST_LINES})
        return list(dict.fromkeys(map(self._clean_item or str, items)))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(initial or [], data) if initial else bool((data or "").strip())


def clean_origin(text: str) -> str:
    origin = normal_origin(text if "://" in text else f"https://{text}")
    try:
        parts = urlsplit(origin)
        # Browsers send other scripts as Punycode.
        host = parts.netloc.encode("idna").decode()
        valid = parts.port != 0 and re.fullmatch(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?", host)
    except ValueError:
        valid = None
    if not valid:
        message = gettext("“%(text)s” is not a site. Name each one in full, such as https://shop.example.")
        raise ValidationError(message % {"text": text})
    return f"{parts.scheme}://{host}"


def clean_host(text: str) -> str:
    return clean_origin(text).partition("://")[2]


def clean_email(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValidationError(gettext("“%(text)s” is not an email address.") % {"text": text}) from None
    return text


def clean_client_tool_name(text: str) -> str:
    if problem := name_problem(text) or (registry.clash(text) and gettext("a server tool has that name")):
        message = gettext("“%(text)s” cannot name a client tool: %(problem)s.")
        raise ValidationError(message % {"text": text, "problem": problem})
    return text


def find_user(name: str) -> Any:
    """Returns the user with this name, ignoring case if that leaves no doubt, or `None`."""
    model: Any = get_user_model()
    for lookup in ("exact", "iexact"):
        try:
            users = model._default_manager.filter(**{f"{model.USERNAME_FIELD}__{lookup}": name})[:2]
        except (ValueError, ValidationError):  # the field is not text
            return None
        if len(users) == 1:
            return users[0]
    return None
