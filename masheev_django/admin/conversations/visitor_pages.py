"""The pages that find, export and erase one visitor's data."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.utils.translation import gettext

from ... import engine
from ...models import Conversation, VisitorLookup
from ...text import storable
from ..shared.base import OperatorAdmin, PageAdmin, has_permission, require
from .export import VisitorData
from .visitors import matching_visitors


class VisitorLookupAdmin(PageAdmin[VisitorLookup]):
    """The way in for staff who may export or erase, but not read conversations."""

    def has_view_permission(self, request: HttpRequest, obj: VisitorLookup | None = None) -> bool:
        return has_permission(request, "export_conversation", "delete_conversation")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return find_visitor(self, request)


_CONTENT_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8", "zip": "application/zip"}


def find_visitor(admin: OperatorAdmin[Any], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "export_conversation") or has_permission(request, "delete_conversation"))
    # Links give a `visitor`, which a user cannot pose as by taking "user:7" for a name.
    visitor = storable(request.GET.get("visitor", ""))
    query = storable(request.GET.get("q", "").strip())
    visitors = [visitor] if visitor else matching_visitors(request, query) if query else []
    found = [held for one in visitors if (held := VisitorData(request, one)).inboxes]
    return admin.render(
        request,
        "conversation/visitor",
        gettext("A visitor's data"),
        query=query,
        was_asked=bool(query or visitor),
        found=found,
    )


def export(admin: OperatorAdmin[Conversation], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "export_conversation"))
    visitor_data = _posted_visitor(request)
    kind = asked if (asked := request.POST.get("format", "")) in _CONTENT_TYPES else "json"
    response = HttpResponse(getattr(visitor_data, f"as_{kind}")(), content_type=_CONTENT_TYPES[kind])
    name = f"{slugify(visitor_data.visitor.replace(':', '-'))}.{kind}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    _log(admin, request, visitor_data, gettext("Exported the data of %(visitor)s."))
    return response


def erase(admin: OperatorAdmin[Conversation], request: HttpRequest) -> HttpResponse:
    require(has_permission(request, "delete_conversation"))
    visitor_data = _posted_visitor(request)
    if "confirm" not in request.POST:
        return admin.render(
            request, "conversation/erase", gettext("Erase a visitor's data"), visitor_data=visitor_data
        )
    engine.run_command(
        engine.erase_visitor, visitor_data.visitor, [inbox.pk for inbox in visitor_data.inboxes]
    )
    _log(admin, request, visitor_data, gettext("Erased the data of %(visitor)s."))
    admin.message_user(request, gettext("The visitor's data has been erased."), messages.SUCCESS)
    return redirect(admin.url("conversation_visitor"))


def _log(admin: Any, request: HttpRequest, visitor_data: VisitorData, done: str) -> None:
    """Records the action in each inbox's history, since the visitor's own rows may be gone."""
    for inbox in visitor_data.inboxes:
        admin.log_change(request, inbox, done % {"visitor": visitor_data.visitor})


def _posted_visitor(request: HttpRequest) -> VisitorData:
    visitor = storable(request.POST.get("visitor", ""))
    visitor_data = VisitorData(request, visitor)
    if not (visitor and visitor_data.inboxes):  # an empty one would match every erased visitor's approvals
        raise Http404("Nothing is held on this visitor.")
    return visitor_data
