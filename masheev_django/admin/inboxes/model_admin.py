"""The inbox page, and the pages under it."""

import json
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.db.models import Func, IntegerField, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.templatetags.static import static
from django.urls import NoReverseMatch, URLPattern, reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from ... import desk
from ...models import ApiKey, Article, Inbox, PageSource
from ...tools import registry
from ..desk.waiting import waiting_for_staff
from ..knowledge import overview
from ..shared.base import READ, WRITE, OperatorAdmin, has_permission
from . import playground, results, usage
from .form import InboxForm
from .tool_table import RECENT_CALLS

_APPEARANCE = (
    "agent_name",
    "greeting",
    "placeholder",
    "questions",
    "position",
    "color_scheme",
    "accent_color",
    "hide_header",
    "privacy_url",
    "require_consent",
    "image_hosts",
)


def _count_per_inbox(rows: QuerySet[Any]) -> Subquery:
    total = Func("pk", function="COUNT", output_field=IntegerField())
    return Subquery(rows.filter(inbox=OuterRef("pk")).order_by().values(total=total))


class InboxAdmin(OperatorAdmin[Inbox]):
    form = InboxForm
    actions = None
    search_fields = ["slug", "name"]
    list_display = ["title", "slug", "enabled", "model", "waiting", "pages"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Inbox]:
        inboxes = super().get_queryset(request)
        if request.resolver_match and request.resolver_match.url_name == "masheev_inbox_changelist":
            return inboxes.annotate(
                requests=_count_per_inbox(waiting_for_staff()),
                handoffs=_count_per_inbox(desk.waiting()),
            )
        return inboxes

    @admin.display(description=_("inbox"), ordering="name")
    def title(self, inbox: Inbox) -> str:
        return str(inbox)

    @admin.display(description=_("waiting for staff"))
    def waiting(self, inbox: Any) -> str:
        queues = [
            (inbox.requests, ngettext("%(count)s to approve", "%(count)s to approve", inbox.requests)),
            (inbox.handoffs, ngettext("%(count)s for a person", "%(count)s for a person", inbox.handoffs)),
        ]
        if not (text := ", ".join(words % {"count": count} for count, words in queues if count)):
            return self.get_empty_value_display()
        return format_html('<a href="{}?inbox={}">{}</a>', self.url("queue_changelist"), inbox.pk, text)

    @admin.display(description=_("pages"))
    def pages(self, inbox: Inbox) -> str:
        pages = {"knowledge": gettext("Knowledge"), "results": gettext("Results"), "usage": gettext("Usage")}
        links = [(self.url(f"inbox_{name}", inbox.pk), label) for name, label in pages.items()]
        return format_html_join(", ", '<a href="{}">{}</a>', links)

    def get_fieldsets(self, request: HttpRequest, obj: Inbox | None = None) -> Any:
        can_list = obj is not None and self.has_change_permission(request, obj)
        client_tools = ["client_tools", *(["list_client_tools"] if can_list else [])]
        return [
            (None, {"fields": ["name", "slug", "enabled", "model", "instructions"]}),
            (_("The page"), {"fields": ["page_context", "attachments_allowed", *client_tools]}),
            (_("Staff"), {"fields": ["handoff_allowed", "notify_emails", "office_hours", "time_zone"]}),
            (_("Mail to visitors"), {"fields": ["email", "site_url"]}),
            (_("Access"), {"fields": ["sign_in_required", "allowed_origins"]}),
            (_("Limits"), {"fields": ["tokens_per_day", "tool_calls_per_turn", "retention_days"]}),
            (_("Appearance"), {"fields": _APPEARANCE, "classes": ["collapse"]}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Inbox | None = None) -> list[str]:
        """Freezes the slug: a new one would break embedding pages, and change which tools start on."""
        return ["slug"] if obj else []

    def get_prepopulated_fields(self, request: HttpRequest, obj: Inbox | None = None) -> dict[str, Any]:
        return {} if obj else {"slug": ["name"]}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if inbox := context["original"]:
            context |= {"recent_calls": RECENT_CALLS, "snippet": _script_snippet(request, inbox)}
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Inbox, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_columns() if change else None)
        if origins := form.origins_given_a_scheme():
            message = gettext(
                "An origin without a scheme was saved as https: %(origins)s. "
                "If a site is served over plain HTTP, write http:// before it."
            )
            self.message_user(request, message % {"origins": ", ".join(origins)}, messages.WARNING)
        if not change and (off := sum(not tool.starts_on_in(obj.slug) for tool in registry.all())):
            message = ngettext(
                "%(count)s of the site's tools is off in this inbox.",
                "%(count)s of the site's tools are off in this inbox.",
                off,
            ) % {"count": off}
            link = (self.url("inbox_change", obj.pk), gettext("Choose its tools"))
            self.message_user(
                request, format_html('{} <a href="{}#tools">{}</a>', message, *link), messages.WARNING
            )

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.tool_changes = form.save_tools()

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> list[dict[str, Any]]:
        form.changed_data = [name for name in form.changed_data if name != "list_client_tools"]
        tools = [{"name": "tool", "object": name, "fields": changed} for name, changed in form.tool_changes]
        own = super().construct_change_message(request, form, formsets, add)
        return [*own, *({"changed": tool} for tool in tools)]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Summarises what would be deleted. The stock page would list every conversation and session."""
        (inbox,) = objs
        records = {
            gettext("All its conversations"): inbox.conversations,
            gettext("All its approval records"): inbox.approvals,
        }
        protected = [name for name, rows in records.items() if rows.exists()]
        keys = [gettext("API key: %(key)s") % {"key": key} for key in ApiKey.objects.filter(inbox=inbox)]
        lacking = {gettext("API key")} if keys and not has_permission(request, "delete_apikey") else set()
        counts, knowledge = {gettext("inboxes"): 1, gettext("API keys"): len(keys)}, []
        for model, all_of_them in (
            (Article, gettext("All its articles")),
            (PageSource, gettext("All its sources of pages")),
        ):
            if count := model.objects.filter(inbox=inbox).count():
                counts[str(model._meta.verbose_name_plural)] = count
                knowledge.append(all_of_them)
                if not has_permission(request, f"delete_{model._meta.model_name}"):
                    lacking.add(str(model._meta.verbose_name))
        listed = [
            gettext("Inbox: %(inbox)s") % {"inbox": inbox},
            [gettext("Its tool settings and open sessions"), *keys, *knowledge],
        ]
        return listed, counts, lacking, protected

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("<object_id>/results/", partial(results.page, self), READ),
            self.route("<object_id>/usage/", partial(usage.page, self), READ),
            self.route("<object_id>/try/", partial(playground.page, self), READ + WRITE),
            self.route("<object_id>/try/live/", partial(playground.live, self), READ),
            self.route("<object_id>/knowledge/", partial(overview.page, self), READ),
            self.route("<object_id>/knowledge/live/", partial(overview.live, self), READ),
            self.route("<object_id>/knowledge/read/", partial(overview.read_again, self), WRITE),
            self.route("<object_id>/knowledge/dismiss/", partial(overview.dismiss, self), WRITE),
        ]


def _script_snippet(request: HttpRequest, inbox: Inbox) -> str:
    """Returns the HTML that embeds the widget in a page that Django does not render."""
    try:
        prefix = reverse("masheev:csrf").removesuffix("api/csrf/")
    except NoReverseMatch:  # the admin has a URLconf of its own
        return ""
    options = json.dumps({"inboxId": inbox.slug, "url": request.build_absolute_uri(prefix)})
    script = request.build_absolute_uri(static("masheev/widget.js"))
    return f'<script src="{script}"></script>\n<script>Masheev.init({options})</script>'
