"""Reads a view's response as a tool's result."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from django.conf import settings
from django.contrib.messages import ERROR, get_messages
from django.contrib.messages.storage.base import Message
from django.forms import BaseForm, BaseFormSet
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch

from ...conf import exceeds, limits
from ..results.conversion import ToolResult
from .pages.text import HtmlText
from .requests import ToolRequest

_NOT_ALLOWED = "The visitor must sign in, or is not allowed to do this."
_FORM_ERRORS = "The form was not accepted."
_FORM_AGAIN = "The site showed the form again, so it may not have been accepted. Read the page to tell."


class ViewCrashed(Exception):
    """Reports a 5xx. Its body may hold a traceback, so none of it is kept."""


def read_response(request: ToolRequest, response: Any, sent: Collection[str]) -> ToolResult:
    """Converts a response to a result. `sent` names the fields that the request carried."""
    status = response.status_code
    if status >= 500:
        raise ViewCrashed(f"{request.method} {request.path!r} answered {status}")
    location = response.get("HX-Redirect") or (response.get("Location") if 300 <= status < 400 else None)
    if location and _is_login(location, request):
        return ToolResult(error=_NOT_ALLOWED, data={"redirected_to": location})
    body = {"redirected_to": location} if location else _body(response)
    # After a change, the site's verdict may be in a banner anywhere on the page.
    data = body.text(whole=request.method != "GET") if isinstance(body, HtmlText) else body
    if status >= 400:
        return ToolResult(error=f"The site answered {status} {response.reason_phrase}.", data=data or None)
    if not request.masheev_call.reached_view and (location or request.method != "GET"):
        return ToolResult(error="The site turned the request away before it reached the view.", data=data)

    notices, errors = _new_messages(request), _form_errors(response)
    if refusals := [str(notice) for notice in notices if notice.level >= ERROR]:
        details = errors or (None if location else data)
        return ToolResult(error=" ".join(refusals), data=details, events=_events(response))
    if errors:
        return ToolResult(error=_FORM_ERRORS, data=errors, events=_events(response))
    remarks = [str(notice) for notice in notices]
    if isinstance(body, HtmlText) and sent:
        if body.has_errors:
            return ToolResult(error=_FORM_ERRORS, data=data, events=_events(response))
        if request.method != "GET" and body.field_names >= set(sent):
            remarks.append(_FORM_AGAIN)
    if remarks:
        data = {"messages": remarks, "response": data}
    return ToolResult(data=data, events=_events(response))


def shown_form(response: Any) -> BaseForm | None:
    """Returns the form that a template response displays, if there is one."""
    form = (getattr(response, "context_data", None) or {}).get("form")
    return form if isinstance(form, BaseForm) else None


def _new_messages(request: ToolRequest) -> list[Message]:
    """Lists the messages that the view added. The middleware has stored them, so reading consumes none."""
    call = request.masheev_call
    return list(get_messages(request))[call.earlier_messages :] if call.reached_view else []


def _is_login(location: str, request: ToolRequest) -> bool:
    target = urlsplit(location)
    # Whatever its address, a sign-in page is told where to come back to.
    if any(unquote(urlsplit(value).path) == request.path for _, value in parse_qsl(target.query)):
        return True
    with suppress(NoReverseMatch):
        login = urlsplit(resolve_url(settings.LOGIN_URL))
        return target.path == login.path and login.netloc in ("", target.netloc)
    return False


def _form_errors(response: Any) -> dict[str, Any]:
    errors: dict[str, Any] = {}
    for value in (getattr(response, "context_data", None) or {}).values():
        if issubclass(type(value), BaseForm):  # `isinstance` would evaluate each lazy object
            errors |= {name: list(texts) for name, texts in value.errors.items()}
        elif issubclass(type(value), BaseFormSet) and value.is_bound and not value.is_valid():
            rows = [{name: list(texts) for name, texts in row.items()} for row in value.errors]
            errors[value.prefix] = [*value.non_form_errors(), *rows]
    return errors


def _body(response: Any) -> Any:
    kind = response.get("Content-Type", "").partition(";")[0].strip().lower()
    is_json = kind.endswith(("/json", "+json"))
    if kind == "text/event-stream" or not (is_json or kind.startswith("text/") or kind.endswith("xml")):
        return f"The site answered with {kind}, which cannot be read here." if kind else None
    text = _content(response).decode(response.charset, "replace")
    if settings.DEBUG and response.status_code >= 400 and "DEBUG = True" in text:
        return None  # Django's technical page, which lists URLs and settings
    if is_json:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return HtmlText(text) if "html" in kind else text


def _content(response: Any) -> bytes:
    if not response.streaming:
        return bytes(response.content)
    content = bytearray()
    for chunk in response:
        content += chunk
        if exceeds(len(content), limits().result_bytes):
            break
    return bytes(content)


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
