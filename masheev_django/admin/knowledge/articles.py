"""The list of articles, and the form for one."""

import sys
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import date
from django.urls import URLPattern
from django.utils import timezone
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from ... import engine
from ...documents.preparing import MOST_DOCUMENT_CHARS, is_link
from ...models import Article
from ..shared.base import READ, WRITE, may_read_conversations, operator, write_lock_on_post
from ..shared.formatting import number
from ..shared.forms import TextField, textarea
from ..shared.pagination import CappedPaginator
from ..shared.scope import InboxFilter, visible_inboxes
from ..shared.searching import contains, search_words
from . import importing, unanswered
from .source_admin import SourceAdmin
from .source_form import SourceForm, Tenant

_LISTED = 100  # on the page that confirms a deletion
_SUGGESTED_TENANTS = 5


def _is_too_long_to_edit(article: Article) -> bool:
    """Django would refuse the whole form, and the operator's changes with it."""
    most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    return most is not None and len(article.text.encode()) + article.text.count("\n") > most * 0.9


class ArticleForm(SourceForm):
    answers = unanswered.TurnIdsField(
        label="", required=False
    )  # the questions that saving takes off the list

    class Meta:
        field_classes = {"text": TextField}
        widgets = {
            "text": textarea(14),
            "title": forms.TextInput({"class": "vLargeTextField", "dir": "auto"}),
        }
        help_texts = {
            "title": _("A subject, or the question that it answers."),
            "url": _("Where a citation leads, such as /help/returns/. It may stay empty."),
            "published": _("The assistant reads only published articles."),
        }

    def is_multipart(self) -> bool:
        return True  # URL encoding would triple the size of text in most scripts

    def suggested_tenants(self) -> list[Tenant]:
        if not may_read_conversations(self.request):
            return []
        turn_ids = unanswered.TurnIdsField().read(self["answers"].value())
        return unanswered.contexts_of(visible_inboxes(self.request), turn_ids)[:_SUGGESTED_TENANTS]

    def clean_text(self) -> str:
        text: str = self.cleaned_data["text"]
        if len(text) > MOST_DOCUMENT_CHARS:
            problem = gettext("An article may have %(most)s characters. Split this one.")
            raise ValidationError(problem % {"most": number(MOST_DOCUMENT_CHARS)})
        return text

    def clean_url(self) -> str:
        link: str = self.cleaned_data["url"]
        if link and not is_link(link):
            raise ValidationError(importing.LINK_RULE)
        return link


class ArticleAdmin(SourceAdmin[Article]):
    form = ArticleForm
    actions = ["publish", "unpublish"]
    list_display = ["title", "inbox", "published", "readers", "tenants", "updated"]
    list_filter = ["published", "readers", InboxFilter]
    ordering = ["-updated_at", "-pk"]
    search_fields = ["title"]  # shows the box; `get_search_results` does the work
    search_help_text = _("Words from the title, the text or the link.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Article]:
        return super().get_queryset(request).defer("text")

    @admin.display(description=_("updated"), ordering="updated_at")
    def updated(self, article: Article) -> str:
        return date(article.updated_at.astimezone(timezone.get_current_timezone()), "j M Y")

    def get_paginator(self, *args: Any, **kwargs: Any) -> CappedPaginator:
        """Counts every row, so that "Select all" says how many an action would change."""
        paginator = super().get_paginator(*args, **kwargs)
        paginator.cap = sys.maxsize
        return paginator

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Article], search_term: str
    ) -> tuple[QuerySet[Article], bool]:
        for word in search_words(search_term):
            queryset = queryset.filter(
                contains("title", word) | contains("text", word) | contains("url", word)
            )
        return queryset, False

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("upload/", partial(importing.upload_files, self), READ + WRITE),
            self.route("import/", partial(importing.import_sheet, self), READ + WRITE),
        ]

    # The form

    def get_fields(self, request: HttpRequest, obj: Article | None = None) -> list[Any]:
        text = "start_of_text" if obj and _is_too_long_to_edit(obj) else "text"
        hidden = [] if obj else ["answers"]
        return ["inbox", "title", text, "url", *self.audience(request, obj), "published", *hidden]

    def get_readonly_fields(self, request: HttpRequest, obj: Article | None = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), "start_of_text"]

    @admin.display(description=_("text"))
    def start_of_text(self, article: Article) -> str:
        advice = gettext("This text is too long to edit here. Upload a new file instead.")
        return f"{article.text[:2000]}…\n\n{advice}"

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Fills in an unanswered question. Its link holds an id, since addresses end up in logs."""
        initial = super().get_changeform_initial_data(request)
        turn_ids = unanswered.TurnIdsField().read(request.GET.get("question"))
        if turn_ids and may_read_conversations(request):
            inbox = unanswered.inbox_of(visible_inboxes(request), turn_ids[0])
            if inbox and (group := unanswered.group_of(inbox, turn_ids[0])):
                title = Truncator(group.wordings[0].text).chars(importing.TITLE_CHARS)
                return {"inbox": inbox.pk, "title": title, "answers": group.turn_ids}
        return initial

    def save_model(self, request: HttpRequest, obj: Article, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if (turn_ids := form.cleaned_data.get("answers")) and may_read_conversations(request):
            unanswered.mark_answered(obj, turn_ids)

    def response_post_save_add(self, request: HttpRequest, obj: Article) -> HttpResponseRedirect:
        from_knowledge = request.GET.keys() & {"inbox", "question"}
        knowledge = self.to_knowledge(request, obj) if from_knowledge else None
        return knowledge or super().response_post_save_add(request, obj)

    # Several at once

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with write_lock_on_post(request):
            return super().changelist_view(request, *args, **kwargs)

    @admin.action(description=_("Publish selected articles"), permissions=["change"])
    def publish(self, request: HttpRequest, articles: QuerySet[Article]) -> None:
        self._set_published(request, articles, published=True)

    @admin.action(description=_("Unpublish selected articles"), permissions=["change"])
    def unpublish(self, request: HttpRequest, articles: QuerySet[Article]) -> None:
        self._set_published(request, articles, published=False)

    def _set_published(self, request: HttpRequest, articles: QuerySet[Article], *, published: bool) -> None:
        changing = articles.exclude(published=published)
        changed = list(changing)
        changing.update(published=published, updated_at=timezone.now())
        engine.articles_changed(changed)
        count = len(changed)
        if published:
            log = gettext("Published.")
            done = ngettext("Published %(count)s article.", "Published %(count)s articles.", count)
        else:
            log = gettext("Unpublished.")
            done = ngettext("Unpublished %(count)s article.", "Unpublished %(count)s articles.", count)
        importing.log_all(operator(request), changed, log)
        self.message_user(request, done % {"count": number(count)}, messages.SUCCESS)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Names only the first few. The stock page would list a whole imported sheet."""
        articles = list(objs)
        listed = [f"{capfirst(self.opts.verbose_name)}: {article}" for article in articles[:_LISTED]]
        if more := articles[_LISTED:]:
            listed.append(gettext("and %(count)s more") % {"count": number(len(more))})
        return listed, {self.opts.verbose_name_plural: len(articles)}, set(), []
