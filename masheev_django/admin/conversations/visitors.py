"""Finds visitors by whatever staff know of them."""

import re
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest

from ... import engine
from ...models import Approval, Contact, Conversation, Session
from ..shared.forms import find_user
from ..shared.scope import in_scope

MOST_MATCHES = 20
# A guest's name as pages show it, in any language, or more of the id.
_GUEST = re.compile(r"(?:\D+[\s:])?([0-9a-f]{6,32})")


def matching_visitors(request: HttpRequest, query: str) -> list[str]:
    """Returns the ids of those with this username, email address, name as a guest, id or conversation."""
    if query.startswith("user:"):  # which a user cannot pose as by taking it for a name
        return [query]
    found = [query] if query.startswith("anonymous:") else _users(query)
    if guest := _GUEST.fullmatch(query.lower()):
        start = f"anonymous:{guest[1]}"
        # A range uses the index on every database, which LIKE does not.
        begins = {"visitor__range": (start, f"{start}z"), "visitor__startswith": start}
        for model in (Conversation, Approval, Session):
            found += _visitors_of(request, model.objects.filter(**begins))
    if "@" in query:
        left_it = Contact.objects.filter(email=query.lower()).values("conversation")
        found += _visitors_of(request, Conversation.objects.filter(pk__in=left_it))
    with suppress(ValueError):
        found += _visitors_of(request, Conversation.objects.filter(pk=UUID(query)))
    return list(dict.fromkeys(found))[:MOST_MATCHES]


def _users(query: str) -> list[str]:
    model: Any = get_user_model()
    users = [user] if (user := find_user(query)) else []
    email = model.get_email_field_name()
    if "@" in query and email in {field.name for field in model._meta.fields}:
        users += model._default_manager.filter(**{f"{email}__iexact": query})[:MOST_MATCHES]
    return [engine.user_visitor(user) for user in users]


def _visitors_of(request: HttpRequest, rows: QuerySet[Any]) -> list[str]:
    visitors = in_scope(request, rows).order_by("visitor").values_list("visitor", flat=True)
    return list(visitors.distinct()[:MOST_MATCHES])
