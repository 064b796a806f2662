"""The conversation list, the transcript page, and staff's side of a handoff."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.timesince import timesince

from ... import engine
from ...errors import MasheevError, NotFound
from ...models import Conversation, Handoff
from ..approvals import waiting_for_staff
from ..shared.base import READ, WRITE, RecordAdmin, has_permission, may_read_conversations, operator, require
from ..shared.formatting import argument_list, visitor_name
from ..shared.forms import MessageForm
from ..shared.pagination import CappedPaginator
from ..shared.scope import InboxFilter
from ..shared.transcript import Transcript, render_if_changed
from . import visitor_pages
from .finding import most_found, search_conversations
from .search import ConversationStateFilter


def _badges(conversation: Any) -> list[tuple[str, str]]:
    """Returns the tone and label of each badge that applies."""
    handoff = conversation.handoff
    badges = [
        (handoff == Handoff.REQUESTED, "waiting", Handoff.REQUESTED.label),
        (handoff == Handoff.ACTIVE, "good", Handoff.ACTIVE.label),
        (conversation.awaits_staff, "waiting", "Waiting for approval"),
        (conversation.has_failure, "bad", "Failed"),
        (conversation.has_unknown, "bad", "Unknown outcome"),
        (conversation.has_thumbs_down, "plain", "Thumbs down"),
    ]
    return [(tone, str(label)) for applies, tone, label in badges if applies]


class ConversationAdmin(RecordAdmin[Conversation]):
    list_display = ["subject", "customer", "inbox", "attention", "last_active"]
    list_filter = [ConversationStateFilter, InboxFilter]
    ordering = ["-updated_at"]
    search_fields = ["title"]  # shows the box; `get_search_results` does the work
    search_help_text = "Words from a message, a username or email address, a tool's name, or an id."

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

    @admin.display(description="conversation")
    def subject(self, conversation: Conversation) -> str:
        return conversation.title or "(nothing said yet)"

    @admin.display(description="visitor")
    def customer(self, conversation: Conversation) -> str:
        return visitor_name(conversation)

    @admin.display(description="state")
    def attention(self, conversation: Conversation) -> str:
        return format_html_join(" ", '<span class="masheev-badge {}">{}</span>', _badges(conversation))

    def last_active(self, conversation: Conversation) -> str:
        return f"{timesince(conversation.updated_at, depth=1)} ago"

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("visitor/", partial(visitor_pages.find_visitor, self), READ),
            self.route("visitor/export/", partial(visitor_pages.export, self), WRITE),
            self.route("visitor/erase/", partial(visitor_pages.erase, self), WRITE),
            self.route("<object_id>/live/", self.live, READ),
            self.route("<object_id>/reply/", self.reply, WRITE),
            self.route("<object_id>/take-over/", self.take_over, WRITE),
            self.route("<object_id>/hand-back/", self.hand_back, WRITE),
        ]

    # The transcript

    def record_page(
        self, request: HttpRequest, row: Conversation, form: MessageForm | None = None, part: str = "record"
    ) -> HttpResponse:
        return self.render(
            request,
            f"conversation/{part}",
            self.subject(row),
            conversation=row,
            page_url=self.url("conversation_change", row.pk),
            transcript=Transcript(request, row),
            badges=_badges(row),
            tokens=row.messages.aggregate(input=Sum("input_tokens"), output=Sum("output_tokens")),
            site_context=argument_list(row.context),
            form=(form or MessageForm()) if has_permission(request, "reply_conversation") else None,
        )

    def live(self, request: HttpRequest, object_id: str) -> HttpResponse:
        require(self.has_view_permission(request))
        row = self.find(request, object_id)
        return render_if_changed(request, row, lambda: self.record_page(request, row, part="live"))

    # Handoff

    def reply(self, request: HttpRequest, object_id: str) -> HttpResponse:
        require(has_permission(request, "reply_conversation"))
        form = MessageForm(request.POST)
        if form.is_valid():
            job = partial(engine.reply_as_staff, user=operator(request), content=form.cleaned_data["content"])
            try:
                return self._run_handoff_command(request, object_id, job, "Replied.")
            except MasheevError as error:
                form.add_error("content", error.message)
        return self.record_page(request, self.find(request, object_id), form)

    def take_over(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._run_handoff_command(request, object_id, engine.take_over, "Took over.")

    def hand_back(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._run_handoff_command(
            request, object_id, engine.hand_back, "Handed back to the assistant."
        )

    def _run_handoff_command(
        self, request: HttpRequest, object_id: str, job: Callable[[UUID], object], done: str
    ) -> HttpResponse:
        require(has_permission(request, "reply_conversation"))
        conversation = self.find(request, object_id)
        try:
            engine.run_command(job, conversation.pk)
        except NotFound:
            raise Http404("This conversation has been deleted.") from None
        self.log_change(request, _without_title(conversation), done)
        return redirect(self.url("conversation_change", conversation.pk))

    # Deleting

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        (conversation,) = objs
        listed = [
            f"Conversation: {conversation}",
            ["Its messages and tool calls. Its approval records stay."],
        ]
        return listed, {"conversations": 1, "messages": conversation.messages.count()}, set(), []

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        return super().log_deletions(request, [_without_title(row) for row in queryset])  # type: ignore[arg-type]

    def delete_model(self, request: HttpRequest, obj: Conversation) -> None:
        with suppress(NotFound):
            engine.delete_conversation(obj.pk)


def _without_title(conversation: Conversation) -> Conversation:
    """Returns a blank copy for the admin log, which outlives erasure; a title is the visitor's words."""
    return Conversation(pk=conversation.pk)
