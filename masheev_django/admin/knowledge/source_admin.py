"""What the admins of articles and of the site's pages share."""

from typing import Any, TypeVar

from django.contrib import admin
from django.http import HttpRequest, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from ...conf import config
from ...models import Inbox
from ...models.knowledge import OperatorSource
from ..shared.base import OperatorAdmin
from .source_form import SourceForm, asks_for_tenant, audience_fields, tenants_of

S = TypeVar("S", bound=OperatorSource)
F = TypeVar("F", bound=SourceForm)


def for_request(form: type[F], request: HttpRequest) -> type[F]:
    return type(form.__name__, (form,), {"request": request})


class SourceAdmin(OperatorAdmin[S]):
    list_select_related = ["inbox"]

    @admin.display(description=_("tenant"))
    def tenants(self, source: S) -> str:
        return tenants_of(source)

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [name for name in self.list_display if name != "tenants" or config().context]

    def audience(self, request: HttpRequest, source: S | None) -> list[str]:
        """Names the fields that say who may read a source, for a form or for a page that only shows it."""
        if source is None or self.has_change_permission(request, source):
            return audience_fields(source)
        return ["readers", *(["tenants"] if asks_for_tenant(source) else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: S | None = None) -> list[str]:
        return ["inbox", "tenants"] if obj else []

    def get_form(
        self, request: HttpRequest, obj: S | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        return for_request(form, request)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Takes only the inbox from the address, so that no link chooses the readers."""
        return {"inbox": request.GET.get("inbox")}

    def may_open_inboxes(self, request: HttpRequest) -> bool:
        site = self.admin_site
        return site.is_registered(Inbox) and site.get_model_admin(Inbox).has_view_permission(request)

    def to_knowledge(self, request: HttpRequest, source: S) -> HttpResponseRedirect | None:
        """Leads to the Knowledge page of the source's inbox, if the operator may open it."""
        if not self.may_open_inboxes(request):
            return None
        return HttpResponseRedirect(self.url("inbox_knowledge", source.inbox_id))
