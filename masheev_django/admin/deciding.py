"""Takes staff's decision on a request, and tells them what came of it."""

import time
from contextlib import suppress

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from .. import desk, engine
from ..errors import BadInput, Conflict, NotFound
from ..models import Approval, ApprovalState, CallState, Message, Note, Role
from .shared.base import RecordAdmin, has_permission, operator, origin_of, require
from .shared.forms import TextField, textarea

_OUTCOME_WAIT_SECONDS = 3


class DecisionForm(forms.Form):
    """Approves a request, or declines it with a reason."""

    decision = forms.ChoiceField(choices=[("approve", _("Approve")), ("decline", _("Decline"))])
    reason = TextField(required=False, max_length=1000, widget=textarea(2))
    seen = forms.IntegerField(required=False)  # `count_what_was_written` when the page was opened

    def clean_reason(self) -> str:
        reason: str = self.cleaned_data["reason"]
        if self.cleaned_data.get("decision") == "decline" and not reason:
            raise forms.ValidationError(gettext("Say why you are declining."))
        return reason


def count_what_was_written(approval: Approval) -> int:
    """Counts the visitor's messages and staff's notes, any of which may be a reason not to approve."""
    own = {"conversation": approval.conversation_id}
    return Message.objects.filter(**own, role=Role.USER).count() + Note.objects.filter(**own).count()


def decide(admin: RecordAdmin[Approval], request: HttpRequest, object_id: str) -> HttpResponse:
    require(has_permission(request, "decide_approval"))
    approval = admin.find(request, object_id)
    require(engine.why_not_decide(approval, request.user) is None)
    its_page = redirect(admin.url("approval_change", approval.pk))
    if request.POST.get("decision") != "decline" and _cancel_if_void(admin, request, approval):
        return its_page
    form = DecisionForm(request.POST)
    if not form.is_valid():
        return admin.record_page(request, approval)
    approved, reason = form.cleaned_data["decision"] == "approve", form.cleaned_data["reason"]
    if approved and _is_stale(approval, form.cleaned_data["seen"]):
        message = gettext(
            "Nothing was approved: more was written after you opened this page. Read it, and decide again."
        )
        admin.message_user(request, message, messages.WARNING)
        return admin.record_page(request, approval)
    if approved and reason and approval.conversation_id:
        with suppress(NotFound, BadInput):
            desk.note(approval.conversation_id, by=operator(request), text=reason)
    if not _decide_first(request, approval, approved, "" if approved else reason):
        message = gettext("This request was already closed, so nothing changed.")
        admin.message_user(request, message, messages.WARNING)
        return its_page
    # The log outlives erasure, so it gets neither the sentence nor the reason.
    admin.log_change(request, approval, gettext("Approved.") if approved else gettext("Declined."))
    level, message = _outcome_in_words(_await_outcome(approval) if approved else CallState.DECLINED)
    admin.message_user(request, message % {"request": Truncator(str(approval)).chars(120)}, level)
    if level != messages.SUCCESS:
        return its_page
    return redirect(admin.url("queue_changelist" if "from_queue" in request.POST else "approval_changelist"))


def _is_stale(approval: Approval, seen: int | None) -> bool:
    is_open = approval.state == ApprovalState.PENDING and approval.conversation_id is not None
    return is_open and seen is not None and seen != count_what_was_written(approval)


def _decide_first(request: HttpRequest, approval: Approval, approved: bool, reason: str) -> bool:
    try:
        receipt = engine.run_command(
            engine.decide_as_staff,
            approval.pk,
            operator(request),
            approved,
            reason,
            origin=origin_of(request),
        )
    except (Conflict, NotFound):
        return False
    return not receipt.repeated


def _await_outcome(approval: Approval) -> str:
    """Gives the tool a moment, in whichever process it runs. Returns "" if it has not finished."""
    deadline = time.monotonic() + _OUTCOME_WAIT_SECONDS
    outcome = Approval.objects.filter(pk=approval.pk).values_list("outcome", flat=True)
    while not (found := outcome.get()) and engine.is_serving() and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def _outcome_in_words(outcome: str) -> tuple[int, str]:
    words: dict[str, tuple[int, str]] = {
        CallState.DECLINED: (messages.SUCCESS, gettext("Declined: %(request)s")),
        CallState.SUCCEEDED: (messages.SUCCESS, gettext("Approved, and it succeeded: %(request)s")),
        CallState.FAILED: (messages.ERROR, gettext("Approved, but it failed: %(request)s")),
        CallState.UNKNOWN: (messages.ERROR, gettext("Approved, but its outcome is unknown: %(request)s")),
        "": (
            messages.WARNING,
            gettext("Approved. This page shows the outcome once it has finished: %(request)s"),
        ),
    }
    return words.get(outcome, (messages.ERROR, gettext("Approved, but it did not run: %(request)s")))


def _cancel_if_void(admin: RecordAdmin[Approval], request: HttpRequest, approval: Approval) -> bool:
    if not (approval.conversation_id and (void := engine.why_void(approval))):
        return False
    cancelled = engine.run_command(
        engine.cancel_waiting_calls, approval.conversation_id, [approval.call_id], void
    )
    if cancelled:
        admin.log_change(request, approval, gettext("Cancelled."))
        done = gettext("It is cancelled, and nothing was done.")
        admin.message_user(request, f"{void.label} {done}", messages.WARNING)
    return cancelled
