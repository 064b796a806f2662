"""The page that lists what needs a person, and keeps itself up to date."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext

from ...models import Queue
from ..shared.base import READ, PageAdmin, may_read_approvals, may_read_conversations, require
from ..shared.scope import visible_inboxes
from . import presence
from .waiting import Waiting, count_in_words


class QueueAdmin(PageAdmin[Queue]):
    def has_view_permission(self, request: HttpRequest, obj: Queue | None = None) -> bool:
        return may_read_approvals(request) or may_read_conversations(request)

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("live/", self.live, READ), self.route("count/", self.count, READ)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return self._render(request, "page")

    def live(self, request: HttpRequest) -> HttpResponse:
        return self._render(request, "live")

    def count(self, request: HttpRequest) -> HttpResponse:
        """Serves the link to the queue on a conversation's page."""
        require(self.has_view_permission(request))
        return self.render(request, "queue/link", "", waiting=count_in_words(Waiting(request).count()))

    def _render(self, request: HttpRequest, part: str) -> HttpResponse:
        require(self.has_view_permission(request))
        inboxes = list(visible_inboxes(request).only("name", "slug"))
        inbox = next((one.pk for one in inboxes if str(one.pk) == request.GET.get("inbox")), None)
        labels = {"": gettext("All"), "mine": gettext("Mine"), "unassigned": gettext("Unassigned")}
        whose = request.GET["whose"] if request.GET.get("whose") in labels else ""
        views = {name: Waiting(request, name, inbox) for name in labels}
        counts = {name: view.count() for name, view in views.items()}
        items = views[whose].oldest()
        present = presence.colleagues_in(request, [item.conversation.pk for item in items])
        return self.render(
            request,
            f"queue/{part}",
            gettext("Queue"),
            items=[(item, present[item.conversation.pk]) for item in items],
            has_more=counts[whose] > len(items),
            waiting=count_in_words(counts[whose]),
            tabs=[(name, label, count_in_words(counts[name])) for name, label in labels.items()],
            whose=whose,
            inboxes=inboxes if len(inboxes) > 1 else [],
            inbox_id=inbox,
        )
