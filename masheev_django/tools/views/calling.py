"""Makes the requests that one call of a view tool needs."""

from typing import Any

from ...compat import close_response
from ..context import ToolContext
from ..json_values import json_text, to_json_value
from ..results.conversion import ToolResult
from .cookies import CallCookies
from .endpoint import Endpoint
from .pages.encoding import form_encoded, shown_values
from .requests import send
from .responses import read_response, shown_form


def call_view(
    ctx: ToolContext, endpoint: Endpoint, parsed: dict[str, Any], encoding: str | None
) -> ToolResult:
    """Calls the view, after fetching its form if a browser would have."""
    data, method = endpoint.data(parsed), endpoint.method
    cookies = CallCookies(ctx)
    fields, prefix, shown = endpoint.form_fields, endpoint.form_prefix, {}
    if endpoint.shows_form and (fields or endpoint.edits):
        request, response = send(ctx, cookies, endpoint.route, parsed, "GET", "", "")
        close_response(response)
        if form := shown_form(response):
            fields, prefix, shown = form.fields, form.prefix, shown_values(form)
        elif endpoint.edits:  # without its present values, each field left out would be erased
            refusal = read_response(request, response, ())
            return refusal if refusal.error else ToolResult(error="The site did not show the form.")

    if method in ("GET", "DELETE"):
        text, content_type = form_encoded(data, fields, prefix), ""
    elif (encoding or _default_encoding(endpoint)) == "json":
        text, content_type = json_text(to_json_value(data)), "application/json"
    else:
        text, content_type = form_encoded(data, fields, prefix, shown), "application/x-www-form-urlencoded"
    request, response = send(ctx, cookies, endpoint.route, parsed, method, text, content_type)
    try:
        return read_response(request, response, data)
    finally:
        close_response(response)


def _default_encoding(endpoint: Endpoint) -> str:
    takes_json = endpoint.drf.takes_json if endpoint.drf else endpoint.method != "POST"
    return "json" if takes_json else "form"
