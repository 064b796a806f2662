"""The form that adds some of the site's own pages, with its preview."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.request import split_domain_port, validate_host
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from ...documents import pages
from ...documents.document import Document, Skipped, Unreadable
from ...documents.preparing import is_link
from ...models import PageSource
from ..shared.base import require
from ..shared.forms import clean_origin
from ..shared.scope import InboxFilter
from .source_admin import SourceAdmin
from .source_form import SourceForm, tenant_key

PREVIEWED_PAGES = 50
_DEBUG_HOSTS = [".localhost", "127.0.0.1", "[::1]"]  # what Django allows while ALLOWED_HOSTS is empty
_ADDRESS = ("origin", "is_sitemap", "path")


class AddressForm(forms.Form):
    """Says which pages. It is checked apart from the rest, since a preview needs no more."""

    origin = forms.CharField(
        label=_("Host"),
        max_length=300,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text=_("One of this site's own, such as https://shop.example. No other site is fetched."),
    )
    is_sitemap = forms.TypedChoiceField(
        label=pgettext_lazy("which pages to read", "Read"),
        choices=[(True, _("The pages in a sitemap")), (False, _("The pages under a path"))],
        coerce=lambda value: value == "True",
        widget=forms.RadioSelect,
    )
    path = forms.CharField(
        label=_("Path"),
        max_length=500,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text=_("Such as /sitemap.xml or /help/. Pages under a path must be previewed before you save."),
    )

    def clean_origin(self) -> str:
        origin = clean_origin(self.cleaned_data["origin"])
        host, _ = split_domain_port(urlsplit(origin).netloc)
        allowed = settings.ALLOWED_HOSTS or (_DEBUG_HOSTS if settings.DEBUG else [])
        if not origin.startswith(("http://", "https://")) or not validate_host(host, allowed):
            raise ValidationError(
                gettext("“%(origin)s” is not this site: its host is not in ALLOWED_HOSTS.")
                % {"origin": origin}
            )
        return origin

    def clean_path(self) -> str:
        path: str = self.cleaned_data["path"].partition("#")[0]
        if (origin := self.cleaned_data.get("origin")) and f"{path}/".lower().startswith(f"{origin}/"):
            path = path[len(origin) :]
        path = path if path.startswith("/") or "://" in path else f"/{path}"
        if not (path.startswith("/") and is_link(path)):
            raise ValidationError(gettext("Write a path on that host, such as /help/."))
        return path


def _proof(source: PageSource) -> str:
    """Shows that the pages at this address were previewed."""
    return salted_hmac("masheev.previewed", f"{source}\n{source.is_sitemap}", algorithm="sha256").hexdigest()


def _needs_preview(wanted: PageSource, saved: PageSource | None, proof: str) -> bool:
    is_saved = saved is not None and saved.pk and _proof(saved) == _proof(wanted)
    return not (wanted.is_sitemap or is_saved or constant_time_compare(proof, _proof(wanted)))


@dataclass
class Preview:
    documents: list[Document] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    error: str = ""
    proof: str = ""

    @property
    def is_cut_short(self) -> bool:
        return len(self.documents) + len(self.skipped) >= PREVIEWED_PAGES

    @classmethod
    def of(cls, source: PageSource) -> "Preview":
        try:
            found = pages.preview_pages(source, PREVIEWED_PAGES)
        except Unreadable as error:
            return cls(error=str(error))
        documents = [each for each in found if isinstance(each, Document)]
        skipped = [each for each in found if isinstance(each, Skipped)]
        if not documents:
            return cls(skipped=skipped, error=gettext("No page could be read there."))
        return cls(documents, skipped, proof=_proof(source))


class PageSourceForm(AddressForm, SourceForm):
    def clean(self) -> None:
        SourceForm.clean(self)
        if self.errors.keys() & _ADDRESS:
            return
        address = {name: self.cleaned_data[name] for name in _ADDRESS}
        proof = self.data.get("previewed", "")
        if "_preview" in self.data or _needs_preview(PageSource(**address), self.instance, proof):
            raise ValidationError(gettext("Check the preview, and then save."), "preview")
        inbox = self.instance.inbox if self.instance.pk else self.cleaned_data.get("inbox")
        others = PageSource.objects.filter(inbox=inbox, **address).exclude(pk=self.instance.pk)
        if tenant_key(self.instance.tenant) in map(tenant_key, others.values_list("tenant", flat=True)):
            raise ValidationError(gettext("This inbox reads those pages already."))


class PageSourceAdmin(SourceAdmin[PageSource]):
    form = PageSourceForm
    actions = None
    list_display = ["address", "inbox", "is_sitemap", "readers", "tenants"]
    list_filter = [InboxFilter]
    ordering = ["origin", "path", "pk"]

    @admin.display(description=_("pages"), ordering="path")
    def address(self, source: PageSource) -> str:
        return str(source)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        """Keeps it out of the admin's menu for those who reach it from an inbox's Knowledge page."""
        return {} if self.may_open_inboxes(request) else super().get_model_perms(request)

    def get_fields(self, request: HttpRequest, obj: PageSource | None = None) -> list[Any]:
        return ["inbox", *_ADDRESS, *self.audience(request, obj)]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        origin = f"{request.scheme}://{request.get_host()}"
        return super().get_changeform_initial_data(request) | {"origin": origin, "is_sitemap": None}

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        """Previews first: the site's views must not run inside the form's transaction."""
        preview = self._preview(request, object_id) if request.method == "POST" else None
        context = {"preview": preview, "proof": preview.proof if preview else request.POST.get("previewed")}
        return super().changeform_view(request, object_id, form_url, context | (extra_context or {}))

    def _preview(self, request: HttpRequest, object_id: str | None) -> Preview | None:
        require(self.has_change_permission(request) if object_id else self.has_add_permission(request))
        saved = self.find(request, object_id) if object_id else None
        if not (address := AddressForm(request.POST)).is_valid():
            return None
        wanted = PageSource(**address.cleaned_data)
        if "_preview" in request.POST or _needs_preview(wanted, saved, request.POST.get("previewed", "")):
            return Preview.of(wanted)
        return None

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if context.get("preview") and "_preview" in request.POST:  # the rest need not be filled in yet
            context["adminform"].form.errors.clear()
            context["errors"] = []
        elif context.get("preview"):
            context["adminform"].form.errors.pop(NON_FIELD_ERRORS, None)
            context |= {"errors": context["adminform"].form.errors, "not_saved": True}
        return super().render_change_form(request, context, *args, **kwargs)

    def response_post_save_add(self, request: HttpRequest, obj: PageSource) -> HttpResponseRedirect:
        return self.to_knowledge(request, obj) or super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: HttpRequest, obj: PageSource) -> HttpResponseRedirect:
        return self.to_knowledge(request, obj) or super().response_post_save_change(request, obj)
