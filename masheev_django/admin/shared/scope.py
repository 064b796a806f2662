"""Limits every admin page to the inboxes that the operator may see."""

from typing import Any, TypeVar

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ...conf import config
from ...models import Inbox

M = TypeVar("M", bound=Model)


def inbox_ids(request: HttpRequest) -> list[int] | None:
    """Returns the operator's inboxes as plain ids, which the database can plan with, or `None` for all."""
    hook = config().operator_inboxes
    if hook is None:
        return None
    # By user, since a copy of the request asks about a colleague.
    known: dict[Any, list[int]] = vars(request).setdefault("_masheev_inbox_ids", {})
    if request.user.pk not in known:
        inboxes = hook(request)
        if getattr(inboxes, "model", None) is None or not issubclass(inboxes.model, Inbox):
            raise ImproperlyConfigured("MASHEEV['OPERATOR_INBOXES'] must return a queryset of Inbox.")
        known[request.user.pk] = list(inboxes.values_list("pk", flat=True))
    return known[request.user.pk]


def in_scope(request: HttpRequest, rows: QuerySet[M]) -> QuerySet[M]:
    """Narrows a queryset to the operator's inboxes."""
    ids = inbox_ids(request)
    if ids is None:
        return rows
    return rows.filter(**{"pk__in" if rows.model is Inbox else "inbox__in": ids})


def visible_inboxes(request: HttpRequest) -> QuerySet[Inbox]:
    return in_scope(request, Inbox.objects.all())


class InboxFilter(admin.SimpleListFilter):
    """Filters by one of the operator's inboxes. The stock filter would name every inbox."""

    title = _("inbox")
    parameter_name = "inbox"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(inbox.pk), str(inbox)) for inbox in visible_inboxes(request)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        if self.value() not in dict(self.lookup_choices):
            raise IncorrectLookupParameters
        return queryset.filter(inbox=self.value())
