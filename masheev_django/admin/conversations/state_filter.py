"""The conversation list's filter by state."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ... import desk
from ...models import Conversation, Handoff
from ..desk.waiting import waiting_for_staff


def _needs_staff() -> Q:
    """Matches conversations that wait for staff, by a union: an OR could use neither index."""
    asked = desk.waiting().filter(waiting_since__isnull=False).order_by().values("pk")
    return Q(pk__in=asked.union(waiting_for_staff().values("conversation"), all=True))


class ConversationStateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "show"
    states = {
        "waiting": (_("Waiting for staff"), _needs_staff),
        "person": (_("Asked for a person"), lambda: Q(handoff=Handoff.REQUESTED, is_trial=False)),
        "taken": (_("With a person"), lambda: Q(handoff=Handoff.ACTIVE)),
        "failed": (_("Failed"), lambda: Q(has_failure=True)),
        "unknown": (_("Unknown outcome"), lambda: Q(has_unknown=True)),
        "thumbs-down": (_("Thumbs down"), lambda: Q(has_thumbs_down=True)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, str(label)) for value, (label, _) in self.states.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> QuerySet[Conversation]:
        if not (value := self.value()):
            return queryset
        if value not in self.states:
            raise IncorrectLookupParameters
        return queryset.filter(self.states[value][1]())
