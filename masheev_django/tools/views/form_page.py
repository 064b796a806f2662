"""Fetches the page that shows a view's form, finds that form, and fills it in."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from django.forms import BaseForm, BaseFormSet
from django.urls import get_script_prefix
from django.utils.encoding import iri_to_uri

from ..exceptions import InvalidArguments, ToolError
from ..running.atomic import undoable
from .browsing import Browser, Exchange
from .endpoint import Endpoint
from .pages.filling import FilledForm
from .pages.forms import Button, Form, read_forms
from .pages.text import Page
from .responses import read_response

_PAGE_CHARS = 1000
_NO_FORM = "The site did not show the form, so nothing was sent."


class ShownForm(NamedTuple):
    """A filled form, and the page that it is on."""

    filled: FilledForm
    page: Exchange

    @property
    def query(self) -> str:
        return iri_to_uri(urlsplit(urljoin(self.page.url, self.filled.button.action)).query)


def open_form(browser: Browser, endpoint: Endpoint, parsed: dict[str, Any]) -> ShownForm | None:
    """Returns the view's form with the call's values in it, or None if the view takes a plain POST.

    Raises `ToolError` if posting without the form could lose data, or a visitor could not enter the values.
    """
    if endpoint.form_page is None:
        return None
    # A view that is only guessed to show a form may act on a GET instead, perhaps before any approval.
    is_known = endpoint.is_page_known
    is_undoable = not (is_known and browser.leaves_trace)
    with undoable() if is_undoable else nullcontext(lambda: None) as undo:
        first = browser.send("GET", endpoint.form_page.locate(parsed), wants_page=True, on_trial=not is_known)
        page = browser.follow(first) if is_known else first
        candidates = list(_candidates(page, endpoint, parsed))
        if is_undoable and candidates and browser.leaves_trace:
            browser.keep(page)
        else:
            undo()
    if candidates:
        return ShownForm(_filled(candidates, endpoint, parsed), page)
    if endpoint.can_post_unseen(parsed, page_broke=page.status >= 500):
        return None
    raise ToolError(_why_not_sent(first, page, endpoint, parsed))


def _why_not_sent(first: Exchange, page: Exchange, endpoint: Endpoint, parsed: dict[str, Any]) -> str:
    if (page.status in (401, 403, 404) or page.location) and (refusal := read_response(first, page).error):
        return str(refusal)
    if button := endpoint.options.button:
        reason = f"The page shows no form with the button {button!r}, so nothing was sent."
    elif not endpoint.is_page_known and (missing := endpoint.left_out(parsed)):
        return f"{_NO_FORM} Without it, every field must be given: add {', '.join(missing)}."
    else:
        reason = _NO_FORM
    # The page may say why, as that of a product which is sold out does.
    is_read = page.status == 200 and isinstance(page.body, Page) and not endpoint.options.result
    text = page.body.text(select=endpoint.options.select or "") if is_read else ""
    return f"{reason} The page says:\n{text[:_PAGE_CHARS]}" if text else reason


def _candidates(page: Exchange, endpoint: Endpoint, parsed: dict[str, Any]) -> Iterator[tuple[Form, Button]]:
    """Yields each form that posts to the view, with each button that might be meant."""
    if page.status != 200 or not isinstance(page.body, Page):
        return
    path = get_script_prefix().rstrip("/") + endpoint.route.locate(parsed).path
    wanted, found = endpoint.options.button, False
    for form in read_forms(page.body.tree, page.body.html):
        buttons = [each for each in form.buttons if each.posts and _leads_to(path, each, page)]
        found = found or bool(buttons)
        if wanted:
            buttons = [each for each in buttons if each.is_called(wanted)][:1]
        # A button without a name asks for nothing in particular, so it is the plain way to submit.
        plain = {each.action: each for each in reversed(buttons) if not each.name}
        buttons = [plain[form.action]] if form.action in plain else list(reversed(plain.values())) or buttons
        # A form with errors was bound to the empty request, and shows none of the present values.
        if buttons and not (form.has_errors and endpoint.edits) and (wanted or _is_same_form(form, endpoint)):
            yield from ((form, each) for each in buttons)
    if not (found or wanted or endpoint.options.form_page):
        yield from ((form, form.buttons[0]) for form in _from_context(page))


def _from_context(page: Exchange) -> list[Form]:
    """Renders the view's own form, for a page where a script draws or sends it."""
    form = page.context.get("form")
    has_formset = any(issubclass(type(value), BaseFormSet) for value in page.context.values())
    if not isinstance(form, BaseForm) or form.is_bound or has_formset:
        return []
    drawn = Page(f"<form method=post>{form}</form>")
    return read_forms(drawn.tree, drawn.html)


def _leads_to(path: str, button: Button, page: Exchange) -> bool:
    address = urlsplit(urljoin(page.url, button.action))
    return address.netloc == urlsplit(page.url).netloc and unquote(address.path) == path


def _is_same_form(form: Form, endpoint: Endpoint) -> bool:
    """Tells a view's form from one that picks a row by a field of the same name, and offers actions on it."""
    picks = {control.name for control in form.controls if control.kind == "radio"}
    typed = {name for name, field in endpoint.form_fields.items() if not hasattr(field.widget, "choices")}
    return not (picks & typed and len({each[:2] for each in form.buttons}) > 1)


def _filled(candidates: list[tuple[Form, Button]], endpoint: Endpoint, parsed: dict[str, Any]) -> FilledForm:
    """Fills the one form that takes the values."""
    named = endpoint.data(parsed, only_named=True)
    # A default of the tool's stands for the model's word, but must not erase what the page holds.
    defaults = {} if endpoint.edits else {name: each for name, each in endpoint.data(parsed).items() if each}
    filled, refusals = [], []
    for form, button in candidates:
        try:
            filled.append(FilledForm(form, button, named, defaults, endpoint.inputs, endpoint.form_prefix))
        except InvalidArguments as refusal:
            refusals.append(refusal)
    if not filled:
        raise refusals[0]
    # Where each row of a list has a form, a hidden value says which is meant.
    fewest = min(each.overridden for each in filled)
    filled = [each for each in filled if each.overridden == fewest]
    if len(set(map(_as_sent, filled))) > 1:
        buttons = ", ".join(dict.fromkeys(repr(each.button.caption) for each in filled))
        raise ToolError(
            f"Several forms or buttons fit, so nothing was sent. The tool needs button=: {buttons}."
        )
    return filled[0]


def _as_sent(filled: FilledForm) -> tuple[Any, ...]:
    pairs = (pair for pair in filled.pairs if pair[0] != "csrfmiddlewaretoken")
    return urlsplit(filled.button.action).query, *pairs
