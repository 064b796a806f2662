"""The base classes of the model admins, and their permission helpers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import django
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import F, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.views.decorators.http import require_http_methods

from ... import engine
from ...conf import config
from ...models import Conversation, Inbox
from .pagination import CappedChangeList, CappedPaginator
from .scope import in_scope, inbox_ids

M = TypeVar("M", bound=Model)

if TYPE_CHECKING:
    _ModelAdmin = admin.ModelAdmin
else:

    class _ModelAdmin(admin.ModelAdmin, Generic[M]):
        """Django's class takes no type argument at run time."""


READ = ("GET", "HEAD")
WRITE = ("POST",)


def operator(request: HttpRequest) -> Any:
    """Returns the signed-in staff user."""
    return request.user


def operator_context(request: HttpRequest) -> dict[str, Any] | None:
    """Returns what the site's `CONTEXT` makes of the operator's own request."""
    hook = config().context
    return dict(hook(request)) if hook else None


def operator_caller(request: HttpRequest, *, as_guest: bool = False) -> engine.Caller:
    """Describes the operator as a visitor, or a guest of the operator's tenant."""
    user, session = (None, None) if as_guest else (request.user, request.session)
    return engine.in_process_caller(user, operator_context(request), session, request.build_absolute_uri("/"))


def has_permission(request: HttpRequest, *codenames: str) -> bool:
    """Tells whether the operator has any of these permissions of this app's."""
    return any(operator(request).has_perm(f"masheev.{codename}") for codename in codenames)


def may_read_conversations(request: HttpRequest) -> bool:
    return has_permission(request, "view_conversation", "reply_conversation")


def may_read_approvals(request: HttpRequest) -> bool:
    return has_permission(request, "view_approval", "decide_approval")


def is_from_script(request: HttpRequest) -> bool:
    """Tells whether the page's script sent a form, and so wants JSON and no new page."""
    return request.headers.get("Accept") == "application/json"


def origin_of(request: HttpRequest) -> str:
    return f"{request.scheme}://{request.get_host()}"


def require(allowed: bool) -> None:
    """Answers 403 unless `allowed`."""
    if not allowed:
        raise PermissionDenied


@contextmanager
def write_lock_on_post(request: HttpRequest) -> Iterator[None]:
    """Takes the database's write lock for a POST.

    Stock views read and then write, which SQLite refuses while a chat is writing.
    """
    if request.method != "POST":
        yield
        return
    with engine.write_transaction():
        Inbox.objects.filter(pk=0).update(slug=F("slug"))
        yield


class OperatorAdmin(_ModelAdmin[M]):
    """A model admin that is limited to the operator's inboxes, and can add pages of its own."""

    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[M]:
        return in_scope(request, super().get_queryset(request))

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        """Also checks the row's inbox, since rows that go with a deleted user skip `get_queryset`."""
        if not super().has_delete_permission(request, obj):
            return False
        if obj is None or getattr(request.user, "is_superuser", False):
            return True
        ids = inbox_ids(request)
        return ids is None or getattr(obj, "inbox_id", obj.pk) in ids

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with write_lock_on_post(request):
            return super().changeform_view(request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with write_lock_on_post(request):
            return super().delete_view(request, *args, **kwargs)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[CappedChangeList]:
        return CappedChangeList

    def get_paginator(
        self, request: HttpRequest, queryset: QuerySet[Any], per_page: int, *args: Any, **kwargs: Any
    ) -> CappedPaginator:
        return CappedPaginator(queryset, per_page, request.GET.get("p", ""))

    # Pages beyond the stock ones

    def extra_urls(self) -> list[URLPattern]:
        return []

    def get_urls(self) -> list[URLPattern]:
        """Exempts every page from `ATOMIC_REQUESTS`: the engine writes on connections of its own."""
        urls = [*self.extra_urls(), *super().get_urls()]
        for url in urls:
            url.callback = engine.non_atomic(url.callback)
        return urls

    def route(
        self, route: str, view: Callable[..., HttpResponse], methods: tuple[str, ...], name: str = ""
    ) -> URLPattern:
        """Builds a page's URL pattern. `<object_id>/take-over/` gets `masheev_<model>_take_over`."""
        name = name or route.removeprefix("<object_id>/").strip("/").replace("/", "_").replace("-", "_")
        guarded = self.admin_site.admin_view(require_http_methods(list(methods))(view))
        if methods == WRITE:
            guarded = self._returning_to_its_page(guarded)
        return path(route, guarded, name=f"masheev_{self.opts.model_name}_{name}")

    def _returning_to_its_page(self, action: Callable[..., Any]) -> Any:
        """Sends an expired login on to the action's page. The login would GET the action, which is a 405."""

        @wraps(action)
        def view(request: HttpRequest, **kwargs: Any) -> Any:
            if self.admin_site.has_permission(request):
                return action(request, **kwargs)
            page = "change" if kwargs else "changelist"
            back = self.url(f"{self.opts.model_name}_{page}", *kwargs.values())
            return redirect_to_login(back, reverse("admin:login", current_app=self.admin_site.name))

        return view

    def url(self, name: str, *args: object) -> str:
        return reverse(f"admin:masheev_{name}", args=args, current_app=self.admin_site.name)

    def find(self, request: HttpRequest, object_id: str) -> M:
        """Returns the row if the operator may see it, or answers 404."""
        row = self.get_object(request, unquote(object_id))
        if row is None:
            raise Http404(f"There is no such {self.opts.verbose_name}.")
        return row

    def render(
        self, request: HttpRequest, template: str, title: str, under: M | None = None, **context: Any
    ) -> TemplateResponse:
        """Renders a page with breadcrumbs. `under` is the row that a sub-page belongs to."""
        request.current_app = self.admin_site.name
        model = self.opts.model_name
        site = self.admin_site.name
        has_list = not self.opts.proxy
        list_crumb = (capfirst(self.opts.verbose_name_plural), self.url(f"{model}_changelist"))
        crumbs = [
            (gettext("Home"), reverse("admin:index", current_app=site)),
            (
                self.opts.app_config.verbose_name,
                reverse("admin:app_list", args=["masheev"], current_app=site),
            ),
            *([list_crumb] if has_list and self.has_view_or_change_permission(request) else []),
            *([(str(under), self.url(f"{model}_change", under.pk))] if under else []),
        ]
        page = {
            "title": title,
            "subtitle": under and str(under),
            "opts": self.opts,
            "crumbs": crumbs,
            "crumbs_are_a_list": django.VERSION >= (6, 1),
        }
        return TemplateResponse(
            request, f"admin/masheev/{template}.html", self.admin_site.each_context(request) | page | context
        )


class RecordAdmin(OperatorAdmin[M]):
    """A read-only model admin, for rows that only the engine writes."""

    actions = None
    sortable_by = ()  # other orders have no index

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        require(request.method in READ and self.has_view_permission(request))
        return self.record_page(request, self.find(request, object_id))

    def record_page(self, request: HttpRequest, row: M) -> HttpResponse:
        raise NotImplementedError

    def name_in_log(self, row: M) -> str:
        """The admin's log outlives erasure, so this holds nothing that a visitor said or is called."""
        raise NotImplementedError

    def _as_logged(self, row: M) -> Any:
        field = "title" if isinstance(row, Conversation) else "sentence"  # what `str` shows
        return self.model(pk=row.pk, **{field: self.name_in_log(row)})

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        return super().log_change(
            request, self._as_logged(obj) if isinstance(obj, self.model) else obj, message
        )

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        return super().log_deletions(request, [self._as_logged(row) for row in queryset])  # type: ignore[arg-type]


class PageAdmin(OperatorAdmin[M]):
    """Gives one page an entry in any admin site's index. Its model is a proxy that only names it."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def get_urls(self) -> list[URLPattern]:
        name = f"masheev_{self.opts.model_name}_changelist"
        stock = {url.name for url in admin.ModelAdmin.get_urls(self)} - {name}
        return [url for url in super().get_urls() if url.name not in stock]
