"""Makes the requests that one call of a view tool needs."""

import logging
from dataclasses import replace
from typing import Any

from ..context import ToolContext
from ..declaring.server import call_sync
from ..exceptions import ToolError
from ..json_values import json_text, to_json_value
from ..results.cards import Card
from ..results.conversion import ToolResult
from .browsing import Browser, Exchange
from .endpoint import Endpoint
from .form_page import open_form
from .pages.encoding import form_encoded
from .replacing import completed, fetch_present
from .responses import Remarked, read_response

logger = logging.getLogger("masheev.tools")

_FORM = "application/x-www-form-urlencoded"


def call_view(ctx: ToolContext, endpoint: Endpoint, parsed: dict[str, Any]) -> Any:
    """Calls the view, after fetching its form if a browser would have, and follows its redirect."""
    data, target = endpoint.data(parsed), endpoint.route.locate(parsed)
    with Browser(ctx, parsed) as browser:
        if shown := open_form(browser, endpoint, parsed):
            sent = shown.filled.names
            body, referrer = shown.filled.body, shown.page.url
            first = browser.send(
                "POST", target, shown.query, body, content_type=_FORM, wants_page=True, referrer=referrer
            )
        else:
            if endpoint.may_reset:
                data = completed(endpoint, parsed, fetch_present(browser, endpoint, parsed)).data
            sent = {f"{endpoint.form_prefix}-{name}" if endpoint.form_prefix else name for name in data}
            query, body, content_type = _encoded(endpoint, data)
            first = browser.send(endpoint.method, target, query, body, content_type=content_type)
        last = _next_page(browser, first)
        result = read_response(first, last, sent, endpoint.options.select or "")
        if result.error or not endpoint.options.result or (last is not first and last.status >= 300):
            return result
        note = result.data.get("note") if isinstance(result.data, Remarked) else None
        return _with_note(_converted(endpoint, last), note)


def _next_page(browser: Browser, first: Exchange) -> Exchange:
    if not (first.location and first.request.masheev_call.reached_view):
        return first
    try:
        last = browser.follow(first)
        last.body  # noqa: B018 (a stream may fail only as it is read)
    except Exception:
        if first.request.method == "GET":
            raise
        logger.exception("The page after a change could not be read.")
        return first
    return last


def _encoded(endpoint: Endpoint, data: dict[str, Any]) -> tuple[str, str, str]:
    """Returns the query, the body and its content type."""
    fields, prefix, ninja = endpoint.form_fields, endpoint.form_prefix, endpoint.ninja
    if endpoint.method == "GET" or (endpoint.method == "DELETE" and not ninja):
        return form_encoded(data, fields, prefix), "", ""
    query = form_encoded({name: value for name, value in data.items() if name in endpoint.query_names}, {})
    data = {name: value for name, value in data.items() if name not in endpoint.query_names}
    if not endpoint.takes_json:
        return query, form_encoded(data, fields, prefix), _FORM
    body = data.get(ninja.body_argument) if ninja and ninja.body_argument else data
    return query, json_text(to_json_value(body)), "application/json"


def _with_note(value: Any, note: str | None) -> Any:
    """Keeps the doubt about a change beside a result that does not settle it."""
    if not note or (isinstance(value, dict) and isinstance(value.get("success"), bool)):
        return value
    if isinstance(value, Card):
        value = ToolResult(card=value)
    if not isinstance(value, ToolResult):
        return {"note": note, "response": value}
    is_settled = value.error or value.success is not None
    return value if is_settled else replace(value, data={"note": note, "response": value.data})


def _converted(endpoint: Endpoint, last: Exchange) -> Any:
    assert endpoint.options.result
    try:
        return call_sync(endpoint.options.result, last.response)
    except ToolError:
        raise
    except Exception:
        if endpoint.method == "GET":
            raise
        # The write has happened. The response is withheld, since the function may exist to narrow it.
        logger.exception("The result function of %s failed.", endpoint.route.name)
        return (
            "The site took the request, but its answer could not be read. Do not repeat it for that reason."
        )
