"""Reads a view's response, and the page that it leads to, as a tool's result."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.contrib.messages import ERROR, SUCCESS, WARNING, get_messages
from django.contrib.messages.storage.base import Message
from django.forms import BaseForm, BaseFormSet
from django.utils.safestring import SafeData

from ..results.conversion import ToolResult
from .browsing import Exchange
from .pages.forms import ERRORS
from .pages.text import Page

_NOT_ALLOWED = "The visitor must sign in, or is not allowed to do this."
_NO_LOGIN = (
    "The site tried to sign the visitor in or renew their session, which only its own pages can do. "
    "The session is as it was, but anything else that the request did stands, so check before you repeat it."
)
_FORM_ERRORS = "The form was not accepted."
_FORM_AGAIN = "The site showed the form again, so it may not have been accepted. Read the page to tell."
_UNCONFIRMED = "The site did not say whether this worked. Read the page to tell."
_UNKNOWN = "The request was sent, but nothing shows whether it worked. Check before you say so or repeat it."


class ViewCrashed(Exception):
    """Reports a 5xx. Its body may hold a traceback, so none of it is kept."""


class Remarked(dict[str, Any]):
    """A response's data together with what is known about it, as distinct from a view's own JSON."""


def read_response(
    first: Exchange, last: Exchange, sent: Collection[str] = (), select: str = ""
) -> ToolResult:
    """Converts a response to a result. `last` is where its redirects led, and `sent` names its fields."""
    writes = first.request.method != "GET"
    # Once a write has been answered, what becomes of the next page says nothing against it.
    if refusal := _refusal(first) or (None if writes or last is first else _refusal(last)):
        return refusal
    notices, errors, events = _new_messages(first), _form_errors(first), _events(first.response)
    if refusals := [_message_text(notice) for notice in notices if notice.level >= ERROR]:
        details = errors or (None if first.location else _data(first))
        return ToolResult(error=" ".join(refusals), data=details, events=events)
    if errors:
        return ToolResult(error=_FORM_ERRORS, data=errors, events=events)
    remarks = [_message_text(notice) for notice in notices]
    data: dict[str, Any] = {"messages": remarks} if remarks else {}
    if not first.location and isinstance(first.body, Page) and sent:
        if first.body.tree.css_first(ERRORS) and not _confirms(notices):
            return ToolResult(error=_FORM_ERRORS, data=_data(first), events=events)
        if writes and first.body.field_names >= set(sent) and not _confirms(notices):
            data["note"] = _FORM_AGAIN

    arrived = not last.location and last.status < 300
    shown = _data(last, select, after_change=writes) if arrived or not first.location else None
    if isinstance(shown, str) and remarks:
        said = {line for remark in remarks for line in remark.splitlines()}
        shown = "\n".join(line for line in shown.splitlines() if line not in said)
    if first.location:
        data["redirected_to"] = last.location or last.request.get_full_path()
        if writes and not _confirms(notices):
            data["note"] = _UNCONFIRMED if shown or remarks else _UNKNOWN
    if not data:
        return ToolResult(data=shown, events=events)
    return ToolResult(data=Remarked(data if shown is None else data | {"response": shown}), events=events)


def _refusal(exchange: Exchange) -> ToolResult | None:
    request, status = exchange.request, exchange.status
    if status >= 500:
        raise ViewCrashed(f"{request.method} {request.path!r} answered {status}")
    if exchange.renews_session:
        return ToolResult(error=_NO_LOGIN)
    if exchange.location and _was_turned_away(exchange):
        return ToolResult(error=_NOT_ALLOWED, data=_data(exchange))
    if status >= 400:
        error = f"The site answered {status} {exchange.response.reason_phrase}."
        return ToolResult(error=error, data=_data(exchange) or None)
    if not request.masheev_call.reached_view and (exchange.location or request.method != "GET"):
        return ToolResult(
            error="The site turned the request away before it reached the view.", data=_data(exchange)
        )
    return None


def _was_turned_away(exchange: Exchange) -> bool:
    """Tells whether a redirect asks for sign-in. A write that worked may lead there too."""
    if exchange.request.method == "GET" or not exchange.request.masheev_call.reached_view:
        return exchange.asks_to_sign_in
    return exchange.surely_asks_to_sign_in and not _confirms(_new_messages(exchange))


def _confirms(notices: list[Message]) -> bool:
    return any(SUCCESS <= notice.level < WARNING for notice in notices)


def _data(exchange: Exchange, select: str = "", *, after_change: bool = False) -> Any:
    if exchange.location:
        return {"redirected_to": exchange.location}
    if not isinstance(exchange.body, Page):
        return exchange.body
    return exchange.body.text(select=select, after_change=after_change or exchange.request.method != "GET")


def _new_messages(exchange: Exchange) -> list[Message]:
    """Lists the messages that the view added. The middleware has stored them, so reading consumes none."""
    call = exchange.request.masheev_call
    return list(get_messages(exchange.request))[call.earlier_messages :] if call.reached_view else []


def _message_text(message: Message) -> str:
    is_html = isinstance(message.message, SafeData) or {"safe", "html"} & set(message.tags.split())
    return Page(str(message)).text() if is_html else str(message)


def _form_errors(exchange: Exchange) -> dict[str, Any]:
    errors: dict[str, Any] = {}
    for value in exchange.context.values():
        if issubclass(type(value), BaseForm):  # `isinstance` would evaluate each lazy object
            errors |= {name: list(texts) for name, texts in value.errors.items()}
        elif issubclass(type(value), BaseFormSet) and value.is_bound and not value.is_valid():
            rows = [{name: list(texts) for name, texts in row.items()} for row in value.errors]
            errors[value.prefix] = [*value.non_form_errors(), *rows]
    return errors


def _events(response: Any) -> dict[str, Any]:
    events: dict[str, Any] = {}
    for header in ("HX-Trigger", "HX-Trigger-After-Swap", "HX-Trigger-After-Settle"):
        value = response.get(header, "").strip()
        if value.startswith("{"):
            with suppress(ValueError):
                events |= json.loads(value)
        else:
            events |= {name.strip(): None for name in value.split(",") if name.strip()}
    return events
