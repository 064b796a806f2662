"""Reads a template's source for what is certain about its form, without rendering it."""

import re

from django.template import TemplateDoesNotExist, TemplateSyntaxError
from django.template.loader import select_template

from .forms import read_forms
from .text import Page

_FORM = re.compile(r"<form\b.*?</form\s*>", re.I | re.S)
_COMMENT = re.compile(r"{#.*?#}|{%\s*comment\b.*?endcomment\s*%}", re.S)
_TAG = re.compile(r"{%\s*(\w+).*?%}")
_BUTTON = re.compile(r"<button\b|\btype=[\"']?(?:submit|image)", re.I)
_WORDING = {"csrf_token", "trans", "translate", "blocktrans", "blocktranslate", "url", "static", "load"}
_BRANCHING = {"if", "elif", "else", "for", "empty", "with"}


def rival_buttons(template_names: list[str]) -> list[str]:
    """Names the buttons of a template's only form, if there are surely several and none lacks a name."""
    try:
        source = getattr(getattr(select_template(template_names), "template", None), "source", "")
    except (TemplateDoesNotExist, TemplateSyntaxError):
        return []
    found = _FORM.findall(_COMMENT.sub("", source))
    if len(found) != 1 or not (starts := [each.start() for each in _BUTTON.finditer(found[0])]):
        return []
    # Any other tag may draw a button, and a branch among the buttons may hide one.
    if _tags(found[0]) - _WORDING - _BRANCHING or _tags(found[0][starts[0] : starts[-1]]) - _WORDING:
        return []
    page = Page(_TAG.sub("{}", found[0]))
    buttons = [each for form in read_forms(page.tree, page.html) for each in form.buttons]
    if not all(each.name and each.posts and not each.action for each in buttons):
        return []
    names = dict.fromkeys(f"{each.name}={each.value}" if each.value else each.name for each in buttons)
    return list(names) if len(names) > 1 else []


def _tags(source: str) -> set[str]:
    return {name.removeprefix("end") for name in _TAG.findall(source)}
