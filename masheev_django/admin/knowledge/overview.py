"""An inbox's Knowledge page: its sources, a trial search, and its unanswered questions."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext, ngettext

from ... import engine
from ...models import Inbox, PageSource
from ...text import storable
from ..shared.base import (
    OperatorAdmin,
    has_permission,
    may_read_conversations,
    operator_caller,
    require,
    write_lock_on_post,
)
from ..shared.formatting import number
from . import unanswered
from .source_form import asks_for_tenant, own_tenant, tenant_in_words, tenants_of

_GROUPS_SHOWN = 50
_QUERY_CHARS = 1000
_MODEL_OF_KIND = {"articles": "article", "pages": "pagesource", "code": "inbox"}


def page(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(admin.has_view_permission(request))
    inbox = admin.find(request, object_id)
    return admin.render(
        request,
        "inbox/knowledge",
        gettext("Knowledge"),
        inbox,
        **_sources(request, inbox),
        search=_search(request, inbox) if _may_search(request) else None,
        questions=_questions(request, inbox) if may_read_conversations(request) else None,
    )


def live(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(admin.has_view_permission(request))
    inbox = admin.find(request, object_id)
    return admin.render(
        request, "inbox/knowledge_sources", gettext("Knowledge"), inbox, **_sources(request, inbox)
    )


def read_again(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(any(_may_read_again(request, kind) for kind in _MODEL_OF_KIND))
    inbox = admin.find(request, object_id)
    state = next(
        (each for each in engine.source_states(inbox) if each.key == request.POST.get("source")), None
    )
    if state is None:
        raise Http404(gettext("This inbox has no such source."))
    require(_may_read_again(request, state.kind))
    engine.request_reading(state.key)
    admin.log_change(
        request, inbox, gettext("Asked for %(source)s to be read again.") % {"source": state.name}
    )
    admin.message_user(
        request, gettext("“%(source)s” will be read again.") % {"source": state.name}, messages.SUCCESS
    )
    return redirect(admin.url("inbox_knowledge", inbox.pk))


def dismiss(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(may_read_conversations(request) and _may_dismiss(request))
    inbox = admin.find(request, object_id)
    with write_lock_on_post(request):
        if count := unanswered.dismiss(inbox, unanswered.TurnIdsField.read(request.POST.get("turns"))):
            # The log outlives erasure, so it holds none of the visitors' words.
            done = ngettext(
                "Dismissed %(count)s unanswered question.", "Dismissed %(count)s unanswered questions.", count
            )
            admin.log_change(request, inbox, done % {"count": number(count)})
    return redirect(f"{admin.url('inbox_knowledge', inbox.pk)}#unanswered")


def _may_read_again(request: HttpRequest, kind: str) -> bool:
    return has_permission(request, "change_inbox", f"change_{_MODEL_OF_KIND[kind]}")


def _may_search(request: HttpRequest) -> bool:
    return has_permission(request, "change_inbox", "view_article", "change_article")


def _may_dismiss(request: HttpRequest) -> bool:
    return has_permission(request, "change_inbox", "add_article")


def _sources(request: HttpRequest, inbox: Inbox) -> dict[str, Any]:
    states = engine.source_states(inbox)
    rows = [(state, _tenants(state.row), _may_read_again(request, state.kind)) for state in states]
    return {"inbox": inbox, "sources": rows}


def _tenants(row: PageSource | None) -> str:
    return tenants_of(row) if row and asks_for_tenant(row) else ""


def _search(request: HttpRequest, inbox: Inbox) -> dict[str, Any]:
    query = storable(request.GET.get("q", "")).strip()[:_QUERY_CHARS]
    as_guest = request.GET.get("as") != "me"
    search = {"query": query, "as_guest": as_guest, "most_chars": _QUERY_CHARS}
    if not query:
        return search
    if (tenant := own_tenant(request)) is None:
        return search | {"has_no_tenant": True}
    caller = replace(operator_caller(request, as_guest=as_guest), context=dict(tenant))
    hits = engine.search_knowledge(inbox, caller, query)
    return search | {"hits": hits, "tenant": tenant_in_words(tenant)}


def _questions(request: HttpRequest, inbox: Inbox) -> dict[str, Any]:
    groups = unanswered.groups_of(inbox)
    return {
        "groups": groups[:_GROUPS_SHOWN],
        "more": len(groups[_GROUPS_SHOWN:]),
        "may_dismiss": _may_dismiss(request),
        "days": unanswered.DAYS,
        "conversations": unanswered.CONVERSATIONS,
        "turns": unanswered.TURNS,
    }
