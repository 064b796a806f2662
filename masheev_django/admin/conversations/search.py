"""Filters and search for conversations."""

from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from ...models import Conversation, Handoff, Message, Role, ToolCall
from ...text import storable
from ..approvals import waiting_for_staff
from ..shared.searching import contains, search_words


def _needs_staff() -> Q:
    """Matches conversations that wait for staff, by a union: an OR could use neither index."""
    asked = Conversation.objects.filter(handoff=Handoff.REQUESTED).values("pk")
    return Q(pk__in=asked.union(waiting_for_staff().values("conversation"), all=True))


class ConversationStateFilter(admin.SimpleListFilter):
    title = "state"
    parameter_name = "show"
    states = {
        "waiting": ("Waiting for staff", _needs_staff),
        "person": ("Asked for a person", lambda: Q(handoff=Handoff.REQUESTED)),
        "taken": ("With a person", lambda: Q(handoff=Handoff.ACTIVE)),
        "failed": ("Failed", lambda: Q(has_failure=True)),
        "unknown": ("Unknown outcome", lambda: Q(has_unknown=True)),
        "thumbs-down": ("Thumbs down", lambda: Q(has_thumbs_down=True)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self.states.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> QuerySet[Conversation]:
        if not (value := self.value()):
            return queryset
        if value not in self.states:
            raise IncorrectLookupParameters
        return queryset.filter(self.states[value][1]())


def search_conversations(conversations: QuerySet[Conversation], query: str) -> QuerySet[Conversation]:
    """Finds a conversation by its id, its visitor, a tool that it called, or words in one of its messages."""
    query = storable(query.strip())
    with suppress(ValueError):
        if (by_id := conversations.filter(pk=UUID(query))).exists():
            return by_id
    if not (words := search_words(query)):
        return conversations
    said = Message.objects.filter(*(contains("content", word) for word in words)).exclude(role=Role.NOTICE)
    called = ToolCall.objects.filter(name=query)
    visitors = Conversation.objects.filter(Q(visitor=query) | Q(user__in=_users(query)))
    found = [rows.order_by().values("conversation") for rows in (said, called)]
    return conversations.filter(pk__in=visitors.values("pk").union(*found, all=True))


def _users(query: str) -> list[Any]:
    model: Any = get_user_model()
    names = {model.USERNAME_FIELD, model.get_email_field_name()} & {f.name for f in model._meta.fields}
    either = reduce(or_, (Q((f"{name}__iexact", query)) for name in names))
    return list(model._default_manager.filter(either).values_list("pk", flat=True)[:100])
