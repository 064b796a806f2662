"""Makes the requests that one call of a view tool needs."""

from typing import Any

from ..context import ToolContext
from ..plain import json_text, plain
from ..results import ToolResult
from .answers import read_answer, shown_form
from .calling import release, send
from .encoding import form_encoded, shown_values
from .endpoint import Endpoint


def call_view(
    ctx: ToolContext, endpoint: Endpoint, parsed: dict[str, Any], encoding: str | None
) -> ToolResult:
    data, method = endpoint.data(parsed), endpoint.method
    fields, prefix, shown = endpoint.form_fields, endpoint.form_prefix, {}
    if endpoint.shows_form and (fields or endpoint.edits):
        request, response = send(ctx, endpoint.route, parsed, "GET", "", "")
        release(response)
        if form := shown_form(response):
            fields, prefix, shown = form.fields, form.prefix, shown_values(form)
        elif endpoint.edits:  # without its present values, each field left out would be erased
            refusal = read_answer(request, response, ())
            return refusal if refusal.error else ToolResult(error="The site did not show the form.")

    if method in ("GET", "DELETE"):
        text, content_type = form_encoded(data, fields, prefix), ""
    elif (encoding or _usual_encoding(endpoint)) == "json":
        text, content_type = json_text(plain(data)), "application/json"
    else:
        text, content_type = form_encoded(data, fields, prefix, shown), "application/x-www-form-urlencoded"
    request, response = send(ctx, endpoint.route, parsed, method, text, content_type)
    try:
        return read_answer(request, response, data)
    finally:
        release(response)


def _usual_encoding(endpoint: Endpoint) -> str:
    takes_json = endpoint.drf.takes_json if endpoint.drf else endpoint.method != "POST"
    return "json" if takes_json else "form"
