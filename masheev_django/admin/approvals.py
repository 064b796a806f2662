"""The admin pages that list approval requests, and show one to decide."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.text import Truncator
from django.utils.timesince import timesince, timeuntil
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from .. import engine
from ..models import Approval, ApprovalState, Approver, CallState, Message, Role
from .deciding import DecisionForm, count_what_was_written, decide
from .desk.waiting import waiting_for_staff
from .shared.attachments import files_in_request
from .shared.base import READ, WRITE, RecordAdmin, may_read_approvals, may_read_conversations, require
from .shared.formatting import argument_list, as_text, badge, visitor_name
from .shared.scope import InboxFilter
from .shared.transcript import Transcript, render_if_changed

__all__ = ["ApprovalAdmin", "waiting_for_staff"]

_APPROVED = {"state": ApprovalState.APPROVED}
_DECIDED: dict[str, tuple[Any, dict[str, Any]]] = {
    "approved": (_("Approved"), _APPROVED),
    "failed": (_("Approved, but failed"), _APPROVED | {"outcome": CallState.FAILED}),
    "unknown": (_("Approved, outcome unknown"), _APPROVED | {"outcome": CallState.UNKNOWN}),
    "not-run": (_("Approved, but not run"), _APPROVED | {"outcome": CallState.CANCELLED}),
    "declined": (_("Declined"), {"state": ApprovalState.DECLINED}),
    "expired": (_("Expired"), {"state": ApprovalState.EXPIRED}),
}
_MOST_QUOTED = 3


class ApprovalStateFilter(admin.SimpleListFilter):
    """Filters approvals by state and outcome, and shows the waiting ones by default."""

    title = _("state")
    parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [
            *((value, label) for value, (label, _lookup) in _DECIDED.items()),
            ("all", _("All, with visitors' own")),
        ]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        return iter([{**default, "display": gettext("Waiting")}, *others])

    def queryset(self, request: HttpRequest, queryset: QuerySet[Approval]) -> QuerySet[Approval]:
        if not (value := self.value()):
            return queryset & waiting_for_staff()
        if value == "all":
            return queryset
        if value not in _DECIDED:
            raise IncorrectLookupParameters
        return queryset.filter(approver=Approver.STAFF, **_DECIDED[value][1])


class ApprovalAdmin(RecordAdmin[Approval]):
    list_filter = [ApprovalStateFilter, InboxFilter]
    list_select_related = ["inbox", "user"]

    def has_view_permission(self, request: HttpRequest, obj: Approval | None = None) -> bool:
        return may_read_approvals(request)

    def has_delete_permission(self, request: HttpRequest, obj: Approval | None = None) -> bool:
        return False

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return ["-created_at"] if request.GET.get("show") else ["created_at"]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        if request.GET.get("show"):
            return ["request", "result", "decision", "argument_summary", "customer", "inbox", "asked_at"]
        return ["request", "argument_summary", "customer", "inbox", "waited", "expires_in"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = (
            gettext("Past and present requests")
            if request.GET.get("show")
            else gettext("Requests waiting for staff")
        )
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    @admin.display(description=_("request"))
    def request(self, approval: Approval) -> str:
        return Truncator(str(approval)).chars(120)

    @admin.display(description=_("arguments"))
    def argument_summary(self, approval: Approval) -> str:
        pairs = (f"{name}: {value}" for name, value in argument_list(approval.arguments))
        lines = Truncator("\n".join(pairs)[:400]).chars(200).split("\n")[:6]
        return format_html_join("", '<code class="masheev-line">{}</code>', ([line] for line in lines))

    @admin.display(description=_("customer"))
    def customer(self, approval: Approval) -> str:
        return visitor_name(approval)

    @admin.display(description=_("waited"))
    def waited(self, approval: Approval) -> str:
        return timesince(approval.created_at, depth=1)

    @admin.display(description=_("expires in"))
    def expires_in(self, approval: Approval) -> str | None:
        return timeuntil(approval.expires_at, depth=1) if approval.expires_at else None

    @admin.display(description=_("asked"))
    def asked_at(self, approval: Approval) -> Any:
        return approval.created_at

    @admin.display(description=_("decision"))
    def decision(self, approval: Approval) -> str:
        by = {"name": approval.decided_by_name}
        if approval.decided_by_name and approval.state == ApprovalState.APPROVED:
            return gettext("Approved by %(name)s") % by
        if approval.decided_by_name and approval.state == ApprovalState.DECLINED:
            return gettext("Declined by %(name)s") % by
        return approval.get_state_display()

    @admin.display(description=_("outcome"))
    def result(self, approval: Approval) -> str | None:
        if approval.state != ApprovalState.APPROVED:
            return None
        if not approval.outcome:
            return badge("waiting", gettext("Not finished"))
        return badge(
            "good" if approval.outcome == CallState.SUCCEEDED else "bad", CallState(approval.outcome).label
        )

    def name_in_log(self, row: Approval) -> str:
        return gettext("Request to run %(tool)s") % {"tool": row.tool_name}

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("<object_id>/decide/", partial(decide, self), WRITE),
            self.route("<object_id>/live/", self.live, READ),
        ]

    def live(self, request: HttpRequest, object_id: str) -> HttpResponse:
        require(self.has_view_permission(request))
        row = self.find(request, object_id)
        render = partial(self.record_page, request, row, "live")
        return render_if_changed(request, row.conversation, render) if row.conversation else render()

    def record_page(self, request: HttpRequest, row: Approval, part: str = "record") -> HttpResponse:
        conversation = row.conversation
        is_open = row.state == ApprovalState.PENDING and conversation is not None
        refusal = engine.why_not_decide(row, request.user)
        can_decide = is_open and refusal is None
        can_open = may_read_conversations(request)
        # Counted first, so that the page shows at least this much.
        seen = count_what_was_written(row) if can_decide else None
        # Deciding needs the context, even for someone who may not browse conversations.
        transcript = Transcript(request, conversation) if conversation and (can_open or can_decide) else None
        return self.render(
            request,
            f"approval/{part}",
            self.name_in_log(row),
            approval=row,
            page_url=self.url("approval_change", row.pk),
            arguments=argument_list(row.arguments),
            files=files_in_request(row),
            customer=visitor_name(row),
            decision=self.decision(row),
            outcome=self.result(row),
            error=_error_of(row),
            is_open=is_open,
            refusal=refusal,
            void=engine.why_void(row) if is_open else None,
            form=DecisionForm(request.POST or None) if can_decide else None,
            seen=seen,
            said_since=_said_since(row) if is_open and transcript else [],
            from_queue="from_queue" in request.GET or "from_queue" in request.POST,
            can_open_conversation=can_open,
            transcript=transcript,
        )


def _error_of(approval: Approval) -> str:
    if approval.state != ApprovalState.APPROVED or approval.outcome != CallState.FAILED or not approval.call:
        return ""
    error = (approval.call.late_result or approval.call.result or {}).get("error")
    return as_text(error)[:1000] if error else ""


def _said_since(approval: Approval) -> list[str]:
    said = Message.objects.filter(
        conversation=approval.conversation_id, role=Role.USER, created_at__gt=approval.created_at
    )
    latest = list(said.order_by("-created_at").only("content", "extra_parts")[:_MOST_QUOTED])[::-1]
    return [each.content or ", ".join(file["name"] for file in each.files) for each in latest]
