"""Finds the questions that an inbox could not answer.

They are worked out from the conversations when an operator looks, so a turn pays nothing for them, and
they go when their conversations do.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django import forms
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Left
from django.utils import timezone

from ...models import Article, Conversation, Inbox, Message, Role, Status, ToolCall, Turn
from ...providers import HANDOFF_TOOL, SEARCH_TOOL
from .questions import group_subjects, subject_of
from .source_form import Tenant, tenant_key

DAYS = 30
CONVERSATIONS = 1000
TURNS = 2000
_CHARS = 500  # of a message


class Question(NamedTuple):
    turn_id: UUID
    conversation_id: UUID
    asked_at: datetime
    text: str


@dataclass
class Group:
    questions: list[Question]  # the latest first

    @property
    def latest(self) -> Question:
        return self.questions[0]

    @property
    def conversations(self) -> int:
        """Counts these, so that repeating a question does not lift it."""
        return len({question.conversation_id for question in self.questions})

    @property
    def wordings(self) -> list[Question]:
        """The latest question in each wording, the commonest first."""
        latest = {question.text.casefold(): question for question in reversed(self.questions)}
        counts = Counter(question.text.casefold() for question in self.questions)
        return [latest[text] for text, _ in counts.most_common()]

    @property
    def turn_ids(self) -> str:
        return " ".join(question.turn_id.hex for question in self.questions)


class TurnIdsField(forms.Field):
    """The turns that a page showed as one group, so that a question asked since then stays on the list."""

    widget = forms.HiddenInput

    def to_python(self, value: Any) -> list[UUID]:
        return self.read(value)

    @staticmethod
    def read(value: str | None) -> list[UUID]:
        try:
            return [UUID(part) for part in (value or "").split()[:TURNS]]
        except ValueError:
            return []


def groups_of(inbox: Inbox) -> list[Group]:
    """Returns the inbox's unanswered questions, the most asked first."""
    asked = [(question, subject) for question in _unanswered(inbox) if (subject := subject_of(question.text))]
    leaders = group_subjects(subject for _, subject in asked)
    members = defaultdict(list)
    for question, subject in asked:
        members[leaders[subject]].append(question)
    return sorted(map(Group, members.values()), key=lambda group: -group.conversations)


def group_of(inbox: Inbox, turn_id: UUID) -> Group | None:
    return next((group for group in groups_of(inbox) if turn_id.hex in group.turn_ids), None)


def inbox_of(inboxes: QuerySet[Inbox], turn_id: UUID) -> Inbox | None:
    return inboxes.filter(conversations__turns=turn_id).first()


def contexts_of(inboxes: QuerySet[Inbox], turn_ids: list[UUID]) -> list[Tenant]:
    """Returns the contexts in which these turns were asked, the commonest first."""
    turns = Turn.objects.filter(pk__in=turn_ids, conversation__inbox__in=inboxes)
    contexts = list(turns.values_list("conversation__context", flat=True))
    by_key = {tenant_key(context): context for context in contexts}
    return [by_key[key] for key, _ in Counter(map(tenant_key, contexts)).most_common()]


def dismiss(inbox: Inbox, turn_ids: list[UUID]) -> int:
    return _turns(inbox, turn_ids).update(reviewed=True)


def mark_answered(article: Article, turn_ids: list[UUID]) -> None:
    """Takes the questions off the list, except those of tenants that the article is not for."""
    asked = _turns(article.inbox, turn_ids).values_list("pk", "conversation__context")
    dismiss(article.inbox, [pk for pk, ctx in asked if article.may_be_read(signed_in=True, context=ctx)])


def _turns(inbox: Inbox, turn_ids: list[UUID]) -> QuerySet[Turn]:
    # A join would let the database start from all of the inbox's conversations.
    in_inbox = Conversation.objects.filter(pk=OuterRef("conversation")).values("inbox")
    return Turn.objects.alias(inbox=Subquery(in_inbox)).filter(
        pk__in=turn_ids, inbox=inbox.pk, reviewed=False
    )


def _unanswered(inbox: Inbox) -> list[Question]:
    since = timezone.now() - timedelta(days=DAYS)
    active = Conversation.objects.filter(inbox=inbox, is_trial=False, updated_at__gte=since)
    # A list, since for a subquery PostgreSQL would read the whole table of turns.
    recent = list(active.order_by("-updated_at").values_list("pk", flat=True)[:CONVERSATIONS])
    turns = Turn.objects.filter(conversation__in=recent, created_at__gte=since)
    latest = turns.order_by("-created_at").values("pk")[:TURNS]
    later = {"conversation": OuterRef("conversation"), "position__gt": OuterRef("position")}
    of_turn = {**later, "turn_id": OuterRef("pk")}
    cited = Message.objects.filter(**of_turn, role=Role.ASSISTANT, extra_parts__0__type="source")
    acted = ToolCall.objects.filter(**of_turn).exclude(name__in=(SEARCH_TOOL, HANDOFF_TOOL))
    message = Message.objects.filter(pk=OuterRef("pk"), role=Role.USER, replaced=False).order_by()
    rows = (
        Turn.objects.filter(pk__in=latest, status=Status.DONE, reviewed=False, reply_id__isnull=False)
        .exclude(options__has_key="response_schema")
        .filter(~Exists(cited), ~Exists(acted))
        .order_by("-created_at")
        .values_list(
            "pk", "conversation", "created_at", Subquery(message.values(text=Left("content", _CHARS)))
        )
    )
    return [Question(pk, chat, at, " ".join(text.split())) for pk, chat, at, text in rows if text]
