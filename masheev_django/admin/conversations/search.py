"""Finds conversations by what staff type, at a cost that does not grow with their number."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.contrib.admin.views.main import ALL_VAR, PAGE_VAR
from django.contrib.auth import get_user_model
from django.db import connections
from django.db.models import BooleanField, Case, CharField, F, Func, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.lookups import IsNull
from django.http import HttpRequest

from ... import word_index
from ...models import Contact, Conversation, Message, ToolCall
from ...text import storable
from ...words import phrases_of
from ..shared.base import OperatorAdmin
from ..shared.pagination import page_number
from ..shared.searching import search_words

_MOST_CHARS = 500
_MOST_USERS = 100
_SHORTEST_START = 4
_MOST_READ = 20  # conversations for each that is wanted, beyond which the index is quicker


def most_found(admin: OperatorAdmin[Conversation], request: HttpRequest) -> int:
    """Returns how many matches a list needs: those up to its page, and the next page's."""
    if ALL_VAR in request.GET:
        return admin.list_max_show_all + 1
    return (page_number(request.GET.get(PAGE_VAR, "")) + 1) * admin.list_per_page


def search_conversations(
    conversations: QuerySet[Conversation], query: str, most: int
) -> QuerySet[Conversation]:
    """Narrows to the `most` latest that match: by id, visitor, a tool's name, or words in one message."""
    if not (query := storable(query.strip())[:_MOST_CHARS]):
        return conversations
    with suppress(ValueError):
        if (by_id := conversations.filter(pk=UUID(query))).exists():
            return by_id
    search = _Search.read(query)
    latest = conversations.order_by("-updated_at", "-pk")
    found = _among_the_latest(latest, search, most)
    if found is None:
        found = list(latest.filter(search.by_index(latest.db)).values_list("pk", flat=True)[:most])
    return conversations.filter(pk__in=found)


def _among_the_latest(latest: QuerySet[Conversation], search: "_Search", most: int) -> list[UUID] | None:
    """Reads the latest conversations while enough of them match. An index must list every match first."""
    matches = Case(When(search.by_reading(), then=True), default=False)
    count = most + most // 2
    while count <= most * _MOST_READ:
        rows = latest.values_list("pk", matches)[:count]
        found = [pk for pk, is_match in rows if is_match]
        if len(found) >= most:
            return found[:most]
        if len(rows) < count:
            return found
        count = count * most * 3 // (2 * max(len(found), 1))
    return None


@dataclass(frozen=True)
class _Search:
    query: str
    phrases: list[list[str]]
    is_start: bool  # a lone word also finds longer ones, as "Versand" does "Versandkosten"
    user_ids: list[Any]

    @classmethod
    def read(cls, query: str) -> "_Search":
        phrases = [phrase for term in search_words(query) for phrase in phrases_of(term)]
        words = [word for phrase in phrases for word in phrase]
        is_start = query.isalpha() and len(words) == 1 and len(words[0]) >= _SHORTEST_START
        return cls(query, phrases, is_start, _users_named(query))

    def by_reading(self) -> Q:
        """Tests one conversation after another."""
        # Not EXISTS, for which PostgreSQL may read the whole table once.
        has = [
            Q(IsNull(Subquery(rows.filter(conversation=OuterRef("pk")).values("conversation")[:1]), False))
            for rows in self._rows(self._messages())
        ]
        return reduce(or_, has, self._visitors())

    def by_index(self, database: str) -> Q:
        words = list(dict.fromkeys(word for phrase in self.phrases for word in phrase))
        messages = self._messages().filter(word_index.holding(words, as_starts=self.is_start))
        others = [rows.values("conversation") for rows in self._rows(messages)]
        ids = Conversation.objects.filter(self._visitors()).values("pk").union(*others, all=True)
        if connections[database].vendor == "sqlite":
            return Q(pk__in=ids)
        # With IN, PostgreSQL may read every conversation to join them to a few ids.
        listed = Func(Subquery(ids), template="ANY(ARRAY%(expressions)s)")
        return Q(
            Func(F("pk"), listed, template="%(expressions)s", arg_joiner=" = ", output_field=BooleanField())
        )

    def _messages(self) -> QuerySet[Message]:
        end = "" if self.is_start else " "
        return Message.objects.filter(
            *(Q(words__contains=f" {' '.join(each)}{end}") for each in self.phrases)
        )

    def _rows(self, messages: QuerySet[Message]) -> list[QuerySet[Any]]:
        """Returns the rows, of other tables, whose conversations match."""
        rows: list[QuerySet[Any]] = [messages] if self.phrases else []
        if "@" in self.query:
            rows.append(Contact.objects.filter(email=self.query.lower()))
        elif " " not in self.query:
            rows.append(ToolCall.objects.filter(name=self.query))
        return [each.order_by() for each in rows]

    def _visitors(self) -> Q:
        return Q(visitor=self.query) | Q(user__in=self.user_ids)


def _users_named(query: str) -> list[Any]:
    model: Any = get_user_model()
    names = {model.USERNAME_FIELD, *([model.get_email_field_name()] if "@" in query else [])}
    tests = []
    for field in model._meta.fields:
        if field.name in names:
            tests.append(Q((f"{field.name}__iexact", query)))
            if isinstance(field, CharField) and not query.isascii():  # whose case a database may not know
                tests.append(Q((f"{field.name}__in", {query.lower(), query.title(), query.upper()})))
    return list(model._default_manager.filter(reduce(or_, tests)).values_list("pk", flat=True)[:_MOST_USERS])
