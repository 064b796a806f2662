"""Lists and counts what waits for one member of staff. No query reads a row that does not wait."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest
from django.utils.translation import gettext

from ... import desk
from ...models import Approval, ApprovalState, Approver, Conversation, Handoff, Message, Role
from ..shared.base import may_read_approvals, may_read_conversations, operator
from ..shared.formatting import visitor_name
from ..shared.scope import in_scope

MOST_SHOWN = 50
MOST_COUNTED = 999
_PREVIEW_CHARS = 300


def waiting_for_staff() -> QuerySet[Approval]:
    """Returns the requests that staff can still decide. One that has lost its conversation is not."""
    return Approval.objects.filter(
        state=ApprovalState.PENDING, approver=Approver.STAFF, conversation__isnull=False
    )


def needs(conversation: Conversation) -> list[tuple[str, str]]:
    """Returns the tone and label of each thing that a conversation waits for."""
    found = []
    if conversation.handoff == Handoff.REQUESTED:
        found.append(("waiting", gettext("Waiting for a person")))
    elif conversation.waiting_since:
        found.append(("waiting", gettext("Needs a reply")))
    if conversation.unknown_since:
        found.append(("bad", gettext("Outcome to check")))
    return found


@dataclass
class Item:
    """One row of the queue: a request to decide, or else a conversation."""

    since: datetime
    conversation: Conversation
    badges: list[tuple[str, str]]
    subject: str
    preview: str = ""
    approval: Approval | None = None

    @property
    def visitor(self) -> str:
        return visitor_name(self.conversation)


class Waiting:
    """What this operator may see of the queue. `whose` is "mine", "unassigned", or empty for all."""

    def __init__(self, request: HttpRequest, whose: str = "", inbox: int | None = None) -> None:
        self._approvals = in_scope(request, waiting_for_staff())
        self._conversations = in_scope(request, desk.waiting())
        if not may_read_approvals(request):
            self._approvals = self._approvals.none()
        if not may_read_conversations(request):
            self._conversations = self._conversations.none()
        if inbox is not None:
            self._approvals = self._approvals.filter(inbox=inbox)
            self._conversations = self._conversations.filter(inbox=inbox)
        if whose:
            assignee = operator(request) if whose == "mine" else None
            # For each request by its key: a join could start from all that someone was ever assigned.
            assigned = Conversation.objects.filter(pk=OuterRef("conversation")).values("assignee")
            self._approvals = self._approvals.alias(assignee=Subquery(assigned)).filter(
                **{"assignee": assignee.pk} if assignee else {"assignee__isnull": True}
            )
            self._conversations = self._conversations.filter(assignee=assignee)

    def count(self) -> int:
        """Counts no further than one past `MOST_COUNTED`."""
        kinds: tuple[QuerySet[Any], ...] = (self._approvals, self._conversations)
        total = sum(rows.order_by().values("pk")[: MOST_COUNTED + 1].count() for rows in kinds)
        return min(total, MOST_COUNTED + 1)

    def oldest(self) -> list[Item]:
        items = [*self._approval_items(), *self._conversation_items()]
        return sorted(items, key=lambda item: item.since)[:MOST_SHOWN]

    def _approval_items(self) -> list[Item]:
        approvals = list(self._approvals.defer("arguments").order_by("created_at")[:MOST_SHOWN])
        conversations = _with_names(Conversation.objects.all()).in_bulk(
            [a.conversation_id for a in approvals]
        )
        badges = [("waiting", gettext("To approve"))]
        return [
            Item(approval.created_at, conversation, badges, str(approval), approval=approval)
            for approval in approvals
            if (conversation := conversations.get(approval.conversation_id))
        ]

    def _conversation_items(self) -> list[Item]:
        said = Message.objects.filter(conversation=OuterRef("pk"), role=Role.USER, position__isnull=False)
        latest = said.order_by("-position").values(start=Left("content", _PREVIEW_CHARS))[:1]
        items = []
        for row in _with_names(self._conversations).annotate(latest=Subquery(latest))[:MOST_SHOWN]:
            is_handoff = row.handoff == Handoff.REQUESTED
            subject = (is_handoff and row.handoff_reason) or row.title or gettext("(nothing said yet)")
            preview = (is_handoff and row.handoff_summary) or row.latest or ""
            assert row.needs_person_since
            items.append(
                Item(row.needs_person_since, row, needs(row), subject, "" if preview == subject else preview)
            )
        return items


def _with_names(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    return conversations.select_related("inbox", "user", "assignee").defer("draft", "context")


def count_in_words(count: int) -> str:
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count)
