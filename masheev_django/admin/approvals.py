"""The admin pages that list approval requests and let staff decide them."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.text import Truncator
from django.utils.timesince import timesince, timeuntil

from .. import engine
from ..errors import Conflict, NotFound
from ..models import Approval, ApprovalState, Approver
from .shared.base import WRITE, RecordAdmin, has_permission, operator, require
from .shared.formatting import argument_list, visitor_name
from .shared.forms import TextField, textarea
from .shared.scope import InboxFilter
from .shared.transcript import Transcript

# A request that has lost its conversation can no longer be decided.
_WAITING = {"state": ApprovalState.PENDING, "approver": Approver.STAFF, "conversation__isnull": False}
_CLOSED = (ApprovalState.APPROVED, ApprovalState.DECLINED, ApprovalState.EXPIRED)


def waiting_for_staff() -> QuerySet[Approval]:
    """Returns the approval requests that staff can still decide."""
    return Approval.objects.filter(**_WAITING)


class ApprovalStateFilter(admin.SimpleListFilter):
    """Filters approvals by state, and shows the waiting ones by default."""

    title = "state"
    parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [*((state.value, str(state.label)) for state in _CLOSED), ("all", "All, with visitors' own")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        return iter([{**default, "display": "Waiting"}, *others])

    def queryset(self, request: HttpRequest, queryset: QuerySet[Approval]) -> QuerySet[Approval]:
        if not self.value():
            return queryset.filter(**_WAITING)
        if self.value() == "all":
            return queryset
        if self.value() not in _CLOSED:
            raise IncorrectLookupParameters
        return queryset.filter(state=self.value(), approver=Approver.STAFF)


class DecisionForm(forms.Form):
    """Approves a request, or declines it with a reason."""

    decision = forms.ChoiceField(choices=[("approve", "Approve"), ("decline", "Decline")])
    reason = TextField(required=False, max_length=1000, widget=textarea(2))

    def clean_reason(self) -> str:
        reason: str = self.cleaned_data["reason"]
        if self.cleaned_data.get("decision") == "decline" and not reason:
            raise forms.ValidationError("Say why you are declining.")
        return reason


class ApprovalAdmin(RecordAdmin[Approval]):
    list_filter = [ApprovalStateFilter, InboxFilter]
    list_select_related = ["inbox", "user"]

    def has_view_permission(self, request: HttpRequest, obj: Approval | None = None) -> bool:
        return has_permission(request, "view_approval") or has_permission(request, "decide_approval")

    def has_delete_permission(self, request: HttpRequest, obj: Approval | None = None) -> bool:
        return False

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return ["-created_at"] if request.GET.get("show") else ["created_at"]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        times = ["asked_at", "decision"] if request.GET.get("show") else ["waited", "expires_in"]
        return ["request", "argument_summary", "customer", "inbox", *times]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = "Past and present requests" if request.GET.get("show") else "Requests waiting for staff"
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def request(self, approval: Approval) -> str:
        return Truncator(str(approval)).chars(120)

    @admin.display(description="arguments")
    def argument_summary(self, approval: Approval) -> str:
        pairs = (f"{name}: {value}" for name, value in argument_list(approval.arguments))
        lines = Truncator("\n".join(pairs)[:400]).chars(200).split("\n")[:6]
        return format_html_join("", '<code class="masheev-line">{}</code>', ([line] for line in lines))

    def customer(self, approval: Approval) -> str:
        return visitor_name(approval)

    def waited(self, approval: Approval) -> str:
        return timesince(approval.created_at, depth=1)

    def expires_in(self, approval: Approval) -> str | None:
        return timeuntil(approval.expires_at, depth=1) if approval.expires_at else None

    @admin.display(description="asked")
    def asked_at(self, approval: Approval) -> Any:
        return approval.created_at

    def decision(self, approval: Approval) -> str:
        by = approval.decided_by_name
        return f"{approval.get_state_display()} by {by}" if by else approval.get_state_display()

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("<object_id>/decide/", self.decide, WRITE)]

    def record_page(
        self, request: HttpRequest, row: Approval, form: DecisionForm | None = None
    ) -> HttpResponse:
        conversation = row.conversation
        is_open = row.state == ApprovalState.PENDING and conversation is not None
        refusal = engine.why_not_decide(row, request.user)
        can_decide = is_open and refusal is None
        can_open = has_permission(request, "view_conversation") or has_permission(
            request, "reply_conversation"
        )
        return self.render(
            request,
            "approval/record",
            f"Request to run {row.tool_name}",
            approval=row,
            page_url=self.url("approval_change", row.pk),
            arguments=argument_list(row.arguments),
            customer=visitor_name(row),
            is_open=is_open,
            refusal=refusal,
            void=engine.why_void(row) if is_open else None,
            form=(form or DecisionForm()) if can_decide else None,
            can_open_conversation=can_open,
            # Deciding needs the context, even for someone who may not browse conversations.
            transcript=Transcript(request, conversation)
            if conversation and (can_open or can_decide)
            else None,
        )

    def decide(self, request: HttpRequest, object_id: str) -> HttpResponse:
        require(has_permission(request, "decide_approval"))
        approval = self.find(request, object_id)
        require(engine.why_not_decide(approval, request.user) is None)
        if request.POST.get("decision") != "decline" and self._cancel_if_void(request, approval):
            return redirect(self.url("approval_change", approval.pk))
        form = DecisionForm(request.POST)
        if not form.is_valid():
            return self.record_page(request, approval, form)
        approved = form.cleaned_data["decision"] == "approve"
        try:
            reason = form.cleaned_data["reason"]
            was_first = not engine.run_command(
                engine.decide_as_staff, approval.pk, operator(request), approved, reason
            ).repeated
        except (Conflict, NotFound):
            was_first = False
        if not was_first:
            self.message_user(
                request, "This request was already closed, so nothing changed.", messages.WARNING
            )
            return redirect(self.url("approval_change", approval.pk))
        done = "Approved" if approved else "Declined"
        self._log(request, approval, done)
        self.message_user(request, f"{done}: {Truncator(str(approval)).chars(120)}", messages.SUCCESS)
        return redirect(self.url("approval_changelist"))

    def _cancel_if_void(self, request: HttpRequest, approval: Approval) -> bool:
        if not (approval.conversation_id and (void := engine.why_void(approval))):
            return False
        cancelled = engine.run_command(
            engine.cancel_waiting_calls, approval.conversation_id, [approval.call_id], void
        )
        if cancelled:
            self._log(request, approval, "Cancelled")
            self.message_user(
                request, f"{void.label} It is cancelled, and nothing was done.", messages.WARNING
            )
        return cancelled

    def _log(self, request: HttpRequest, approval: Approval, done: str) -> None:
        """The log outlives erasure, so it gets neither the sentence nor the reason."""
        self.log_change(request, Approval(pk=approval.pk, tool_name=approval.tool_name), f"{done}.")
