"""The conversation list, and the addresses of the pages under it."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html_join
from django.utils.timesince import timesince
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ... import engine
from ...errors import NotFound
from ...models import Conversation
from ...text import storable
from ..desk import actions
from ..desk.waiting import waiting_for_staff
from ..shared import attachments
from ..shared.base import READ, WRITE, RecordAdmin, may_read_conversations
from ..shared.formatting import visitor_name
from ..shared.pagination import CappedPaginator
from ..shared.scope import InboxFilter
from . import page, visitor_pages
from .search import most_found, search_conversations
from .state_filter import ConversationStateFilter


class VisitorFilter(admin.SimpleListFilter):
    """Shows the visitor that a link has narrowed the list to, so that it can be seen and cleared."""

    title = _("visitor")
    parameter_name = "visitor"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if not (visitor := self.value()):
            return []
        row = (
            model_admin.get_queryset(request)
            .filter(visitor=storable(visitor))
            .order_by("-created_at")
            .first()
        )
        return [(visitor, visitor_name(row) if row else visitor)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> QuerySet[Conversation]:
        return queryset.filter(visitor=storable(visitor)) if (visitor := self.value()) else queryset


class ConversationAdmin(RecordAdmin[Conversation]):
    list_display = ["subject", "customer", "inbox", "attention", "last_active"]
    list_filter = [VisitorFilter, ConversationStateFilter, InboxFilter]
    ordering = ["-updated_at"]
    search_fields = ["title"]  # shows the box; `get_search_results` does the work
    search_help_text = _("Words from a message, a username or email address, a tool's name, or an id.")

    def has_view_permission(self, request: HttpRequest, obj: Conversation | None = None) -> bool:
        return may_read_conversations(request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        awaits_staff = Exists(waiting_for_staff().filter(conversation=OuterRef("pk")))
        return (
            super().get_queryset(request).select_related("inbox", "user").annotate(awaits_staff=awaits_staff)
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Conversation], search_term: str
    ) -> tuple[QuerySet[Conversation], bool]:
        return search_conversations(queryset, search_term, most_found(self, request)), False

    def get_paginator(self, request: HttpRequest, *args: Any, **kwargs: Any) -> CappedPaginator:
        paginator = super().get_paginator(request, *args, **kwargs)
        if request.GET.get("q", "").strip():
            paginator.cap = most_found(self, request)
        return paginator

    @admin.display(description=_("conversation"))
    def subject(self, conversation: Conversation) -> str:
        return page.subject(conversation)

    @admin.display(description=_("visitor"))
    def customer(self, conversation: Conversation) -> str:
        return visitor_name(conversation)

    @admin.display(description=_("state"))
    def attention(self, conversation: Conversation) -> str:
        return format_html_join(" ", '<span class="masheev-badge {}">{}</span>', page.badges(conversation))

    @admin.display(description=_("last active"))
    def last_active(self, conversation: Conversation) -> str:
        return gettext("%(time)s ago") % {"time": timesince(conversation.updated_at, depth=1)}

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("visitor/", partial(visitor_pages.find_visitor, self), READ),
            self.route("visitor/export/", partial(visitor_pages.export, self), WRITE),
            self.route("visitor/erase/", partial(visitor_pages.erase, self), WRITE),
            self.route("attachment/<uuid:attachment_id>/", attachments.download, READ, "attachment"),
            self.route("<object_id>/live/", partial(page.live, self), READ),
            *actions.urls(self),
        ]

    def record_page(self, request: HttpRequest, row: Conversation) -> HttpResponse:
        return page.record(self, request, row)

    def name_in_log(self, row: Conversation) -> str:
        local = timezone.localtime(row.created_at) if timezone.is_aware(row.created_at) else row.created_at
        started = date_format(local, "DATETIME_FORMAT")
        return gettext("Conversation in %(inbox)s, started %(time)s") % {"inbox": row.inbox, "time": started}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        (conversation,) = objs
        listed = [
            gettext("Conversation: %(title)s") % {"title": conversation},
            [gettext("Its messages, notes and tool calls. Its approval records stay.")],
        ]
        return (
            listed,
            {gettext("conversations"): 1, gettext("messages"): conversation.messages.count()},
            set(),
            [],
        )

    def delete_model(self, request: HttpRequest, obj: Conversation) -> None:
        with suppress(NotFound):
            engine.delete_conversation(obj.pk)
