"""Words the default approval card: what is changed, and each value from old to new."""

import re
from typing import Any

from django.db.models import Model
from django.forms.utils import pretty_name
from django.template.defaultfilters import yesno
from django.utils.text import Truncator

from ..context import ToolContext
from ..declaring.confirm import one_line
from ..json_values import to_json_value
from .browsing import Browser
from .endpoint import Endpoint
from .form_page import ShownForm, open_form
from .inputs.fields import Input
from .pages.encoding import as_text
from .pages.filling import Change
from .pages.forms import split_row_name
from .pages.text import Page
from .replacing import Completed, completed, fetch_present, serializer_of

_VALUE_CHARS = 200
_NAMING_KEYS = ("title", "name", "label", "subject")


def approval_sentence(ctx: ToolContext, tool_name: str, endpoint: Endpoint, parsed: dict[str, Any]) -> str:
    """Returns the sentence, or "" if the site shows nothing. Raises `ToolError` if the call cannot work."""
    if endpoint.sends_when_fetched and endpoint.form_page:
        return ""
    button = ""
    with Browser(ctx, parsed, leaves_trace=False) as browser:
        if endpoint.form_page is None:
            subject, changes = _from_api(browser, endpoint, parsed)
        elif shown := open_form(browser, endpoint, parsed):
            subject, changes = _subject(shown, endpoint), shown.filled.changes
            button = f"[{_short(shown.filled.button.caption)}]" if shown.filled.button.name else ""
        else:
            return ""
    if not (subject or changes or button):
        return ""
    heading = f"{pretty_name(tool_name)}: {_short(subject)}" if subject else pretty_name(tool_name)
    sentence = ". ".join(filter(None, [heading.rstrip("."), "; ".join(map(_worded, changes))]))
    return one_line(f"{sentence} {button}".rstrip())


def _subject(shown: ShownForm, endpoint: Endpoint) -> str:
    page: Page = shown.page.body
    context, keys = shown.page.context, set(map(str, shown.page.request.masheev_call.target.kwargs.values()))
    rows = (each for each in context.values() if issubclass(type(each), Model) and str(each.pk) in keys)
    if name := _name_of(context.get("object") or _only(list(rows)), page.html):
        return name
    typed = (
        each for each in shown.filled.form.controls if each.kind == "text" and not split_row_name(each.name)
    )
    first = next(filter(None, (each.values[0] for each in typed)), "") if endpoint.edits else ""
    return first or (page.heading if endpoint.route.converters else "")


def _only(rows: list[Model]) -> Model | None:
    return rows[0] if len(set(rows)) == 1 else None


def _from_api(browser: Browser, endpoint: Endpoint, parsed: dict[str, Any]) -> tuple[str, list[Change]]:
    if endpoint.method == "POST" or not (endpoint.api or endpoint.may_reset):
        return "", []
    present = fetch_present(browser, endpoint, parsed)
    data, kept = (
        completed(endpoint, parsed, present) if endpoint.may_reset else Completed(endpoint.data(parsed))
    )
    if present is None or present.status != 200 or not isinstance(old := present.body, dict):
        return "", []
    subject = _name_of(getattr(serializer_of(present), "instance", None), as_text(old))
    subject = subject or next((old[key] for key in _NAMING_KEYS if isinstance(old.get(key), str)), "")
    changes = []
    for name, value in to_json_value({n: each for n, each in data.items() if n not in kept}).items():
        described = endpoint.inputs.get(name) or Input(Any)
        changes.append(
            Change(described.label_for(name), _shown(old.get(name), described), _shown(value, described))
        )
    return subject, changes


def _name_of(instance: Any, answer: str) -> str:
    """Returns a row's name, unless it says more than the site has shown this visitor."""
    if not isinstance(instance, Model) or type(instance).__str__ is Model.__str__:
        return ""
    name, answer = str(instance), answer.casefold()
    return name if all(word in answer for word in re.findall(r"\w+", name.casefold())) else ""


def _shown(value: Any, described: Input) -> str:
    if isinstance(value, list):
        return ", ".join(_shown(item, described) for item in value)
    if isinstance(value, bool):
        return str(yesno(value))
    labels = {str(key): str(label) for key, label in (described.choices or {}).items()}
    return "" if value is None else labels.get(str(value), as_text(value))


def _worded(change: Change) -> str:
    new = f"“{_short(change.new)}”" if change.new else "—"
    if change.old in ("", change.new):
        return f"{_short(change.label)}: {new}"
    return f"{_short(change.label)}: “{_short(change.old)}” → {new}"


def _short(text: str) -> str:
    """Shortens a value, and takes out the marks by which it could pass for the end of itself."""
    return Truncator(" ".join(re.sub("[“”]", '"', text).split())).chars(_VALUE_CHARS)
