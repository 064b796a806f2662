"""The pages that find, export and erase one visitor's data."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from ... import engine
from ...models import Conversation
from ...text import storable
from ..shared.base import OperatorAdmin, has_permission, require
from ..shared.forms import find_user
from .export import VisitorData


def find_visitor(admin: OperatorAdmin[Conversation], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "export_conversation") or has_permission(request, "delete_conversation"))
    # Links give a `visitor`, which a user cannot pose as by taking "user:7" for a name.
    visitor = storable(request.GET.get("visitor", ""))
    query = storable(request.GET.get("q", "").strip())
    if query and not visitor:
        user = None if query.startswith(("user:", "anonymous:")) else find_user(query)
        visitor = engine.user_visitor(user) if user else query
    visitor_data = VisitorData(request, visitor) if visitor else None
    return admin.render(
        request, "conversation/visitor", "A visitor's data", query=query, visitor_data=visitor_data
    )


def export(admin: OperatorAdmin[Conversation], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "export_conversation"))
    visitor_data = _posted_visitor(request)
    kind = "csv" if request.POST.get("format") == "csv" else "json"
    response = HttpResponse(
        visitor_data.as_csv() if kind == "csv" else visitor_data.as_json(),
        content_type="text/csv; charset=utf-8" if kind == "csv" else "application/json",
    )
    name = f"{slugify(visitor_data.visitor.replace(':', '-'))}.{kind}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    _log(admin, request, visitor_data, "Exported")
    return response


def erase(admin: OperatorAdmin[Conversation], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "delete_conversation"))
    visitor_data = _posted_visitor(request)
    if "confirm" not in request.POST:
        return admin.render(
            request, "conversation/erase", "Erase a visitor's data", visitor_data=visitor_data
        )
    engine.run_command(
        engine.erase_visitor, visitor_data.visitor, [inbox.pk for inbox in visitor_data.inboxes]
    )
    _log(admin, request, visitor_data, "Erased")
    admin.message_user(request, "The visitor's data has been erased.", messages.SUCCESS)
    return redirect(admin.url("conversation_visitor"))


def _log(admin: Any, request: HttpRequest, visitor_data: VisitorData, done: str) -> None:
    """Records the action in each inbox's history, since the visitor's own rows may be gone."""
    for inbox in visitor_data.inboxes:
        admin.log_change(request, inbox, f"{done} the data of {visitor_data.visitor}.")


def _posted_visitor(request: HttpRequest) -> VisitorData:
    visitor = storable(request.POST.get("visitor", ""))
    visitor_data = VisitorData(request, visitor)
    if not (visitor and visitor_data.inboxes):  # an empty one would match every erased visitor's approvals
        raise Http404("Nothing is held on this visitor.")
    return visitor_data
