"""One visitor's data: finding, exporting and erasing it, within the operator's inboxes."""

from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from ..text import storable
from .base import may, require
from .fields import user_named
from .holdings import Holdings

if TYPE_CHECKING:
    from .conversations import ConversationAdmin


def page(admin: "ConversationAdmin", request: HttpRequest) -> HttpResponse:
    from ..engine.sessions import user_visitor

    require(may(request, "export_conversation") or may(request, "delete_conversation"))
    # Links give a `visitor`, which a user cannot pose as by taking "user:7" for a name.
    visitor = storable(request.GET.get("visitor", ""))
    query = storable(request.GET.get("q", "").strip())
    if query and not visitor:
        user = None if query.startswith(("user:", "anonymous:")) else user_named(query)
        visitor = user_visitor(user) if user else query
    held = Holdings(request, visitor) if visitor else None
    return admin.render(request, "conversation/visitor", "A visitor's data", query=query, held=held)


def export(admin: "ConversationAdmin", request: HttpRequest) -> HttpResponse:
    require(may(request, "export_conversation"))
    held = _posted(request)
    kind = "csv" if request.POST.get("format") == "csv" else "json"
    response = HttpResponse(
        held.as_csv() if kind == "csv" else held.as_json(),
        content_type="text/csv; charset=utf-8" if kind == "csv" else "application/json",
    )
    name = f"{slugify(held.visitor.replace(':', '-'))}.{kind}"
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    _log(admin, request, held, "Exported")
    return response


def erase(admin: "ConversationAdmin", request: HttpRequest) -> HttpResponse:
    from ..engine.entry import perform
    from ..engine.erasure import erase_visitor

    require(may(request, "delete_conversation"))
    held = _posted(request)
    if "confirm" not in request.POST:
        return admin.render(request, "conversation/erase", "Erase a visitor's data", held=held)
    perform(erase_visitor, held.visitor, [inbox.pk for inbox in held.inboxes])
    _log(admin, request, held, "Erased")
    admin.message_user(request, "The visitor's data has been erased.", messages.SUCCESS)
    return redirect(admin.url("conversation_visitor"))


def _log(admin: Any, request: HttpRequest, held: Holdings, done: str) -> None:
    """In each inbox's history, since the visitor's own rows may be gone."""
    for inbox in held.inboxes:
        admin.log_change(request, inbox, f"{done} the data of {held.visitor}.")


def _posted(request: HttpRequest) -> Holdings:
    visitor = storable(request.POST.get("visitor", ""))
    held = Holdings(request, visitor)
    if not (visitor and held.inboxes):  # an empty one would match every erased visitor's approvals
        raise Http404("Nothing is held on this visitor.")
    return held
