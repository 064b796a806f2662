"""The pages that make articles from uploaded files, and from a sheet of questions and answers."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.admin.helpers import AdminForm
from django.contrib.admin.models import ADDITION, CHANGE, LogEntry
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat, pluralize
from django.utils import timezone

from ... import engine
from ...documents import files, sheets
from ...documents.document import Document, Unreadable
from ...documents.preparing import is_link
from ...models import Article, Inbox
from ...text import storable
from ..shared.base import operator, require, write_lock_on_post
from .source_admin import SourceAdmin, for_request
from .source_form import SourceForm, audience_fields, tenant_key

TITLE_CHARS = Article._meta.get_field("title").max_length or 0
LINK_RULE = "Write a path such as /help/, or an address that starts with https:// or http://, and is short."
_MOST_PROBLEMS = 10
_BATCH = 200


class _ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True

    def build_attrs(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        return super().build_attrs(*args, **kwargs) | ({"data-most-files": str(most)} if most else {})


class _ManyFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        """Leaves each file's faults to its reading, so that one bad file does not refuse the rest."""
        return list(data) if data else super().clean(None)


def _accept(suffixes: Any) -> dict[str, str]:
    return {"accept": ",".join(sorted(suffixes))}


class UploadForm(SourceForm):
    uploads = _ManyFilesField(
        label="Files",
        widget=_ManyFilesInput(_accept(files.FILE_SUFFIXES)),
        help_text=f"PDF, Word, Markdown, HTML or text, up to {filesizeformat(files.MOST_FILE_BYTES)} each.",
    )

    class Meta:
        model = Article
        fields = ["inbox", "readers", "published"]
        help_texts = {"published": "Untick this to check the text before the assistant reads it."}


class SheetForm(SourceForm):
    sheet = forms.FileField(
        widget=forms.FileInput(_accept(sheets.SHEET_SUFFIXES)), help_text="CSV, TSV or xlsx."
    )

    class Meta(UploadForm.Meta):
        help_texts = {"published": "For new questions. Those that are here already stay as they are."}


def log_all(user: Any, articles: Sequence[Article], message: str, action: int = CHANGE) -> None:
    if articles:
        LogEntry.objects.log_actions(user.pk, articles, action, message)


# Files


def upload_files(admin: SourceAdmin[Article], request: HttpRequest) -> HttpResponse:
    require(admin.has_add_permission(request))
    form = _form(admin, request, UploadForm)
    if form.is_valid():
        problems = []
        for upload in form.cleaned_data["uploads"]:
            try:
                document = files.read_file(upload.name, _content(upload))
            except Unreadable as error:
                problems.append(f"{upload.name}: {error}")
            else:
                _add_file(admin, request, _new_article(form, document), upload.name)
                if isinstance(document, files.PartlyRead):
                    warning = f"Only part of {upload.name} was read. {document.problem}"
                    admin.message_user(request, warning, messages.WARNING)
        if not problems:
            return _to_list(admin, request, form)
        form.add_error("uploads", forms.ValidationError(problems))
    return _render(admin, request, "upload", "Upload files", form, "uploads")


def _add_file(admin: SourceAdmin[Article], request: HttpRequest, article: Article, name: str) -> None:
    """Never replaces an article: two different files may well have one title."""
    namesakes = Article.objects.filter(inbox=article.inbox, title=article.title)
    with write_lock_on_post(request):
        same = (other for other in namesakes.filter(text=article.text).defer("text"))
        if any(_tenant(other) == _tenant(article) and other.readers == article.readers for other in same):
            admin.message_user(request, f"The file {name} is here already, as “{article}”.", messages.INFO)
            return
        has_namesake = any(_tenant(other) == _tenant(article) for other in namesakes.defer("text"))
        article.save()
        admin.log_addition(request, article, storable(f"Uploaded as {name}."))
    if has_namesake:
        advice = "An older article has the same title. Delete that one if this replaces it."
        admin.message_user(request, f"Added “{article}” from {name}. {advice}", messages.WARNING)
    else:
        admin.message_user(request, f"Added “{article}” from {name}.", messages.SUCCESS)


# Sheets


def import_sheet(admin: SourceAdmin[Article], request: HttpRequest) -> HttpResponse:
    require(admin.has_add_permission(request) and admin.has_change_permission(request))
    form = _form(admin, request, SheetForm)
    if form.is_valid():
        upload = form.cleaned_data["sheet"]
        try:
            rows = sheets.read_sheet(upload.name, _content(upload))
            problems = _problems_of(rows)
        except Unreadable as error:
            problems = [f"{upload.name}: {error}"]
        if not problems:
            with write_lock_on_post(request):
                outcome = _merge(request, form, rows, storable(f"Imported from {upload.name}."))
            admin.message_user(request, outcome, messages.SUCCESS)
            return _to_list(admin, request, form)
        form.add_error("sheet", forms.ValidationError([*problems, "Nothing was imported."]))
    return _render(admin, request, "import", "Import questions and answers", form, "sheet")


def _problems_of(rows: list[Document]) -> list[str]:
    problems = []
    firsts: dict[str, Document] = {}
    for row in rows:
        if len(row.title) > TITLE_CHARS:
            problems.append(f"Row {row.id} has a question of more than {TITLE_CHARS} characters. Shorten it.")
        if row.url and not is_link(row.url):
            problems.append(f"Row {row.id} has a link that cannot be used. {LINK_RULE}")
        if (first := firsts.setdefault(_question_key(row.title), row)).text != row.text:
            problems.append(
                f"Rows {first.id} and {row.id} answer “{first.title[:60]}” differently. Keep one."
            )
    if more := problems[_MOST_PROBLEMS:]:
        return [*problems[:_MOST_PROBLEMS], f"There are {len(more):,} more problems."]
    return problems


def _merge(request: HttpRequest, form: SourceForm, rows: list[Document], log: str) -> str:
    """Updates the tenant's articles whose titles are the sheet's questions, and adds the rest."""
    chosen = form.instance
    Inbox.objects.select_for_update(no_key=True).get(pk=chosen.inbox_id)  # or two at once would both add
    wanted = {_question_key(article.title): article for article in (_new_article(form, row) for row in rows)}
    here = Article.objects.filter(inbox=chosen.inbox).only("title", "readers", "tenant", "all_tenants")
    # Of two with one title, that for the same readers comes last, and wins.
    matches = {
        key: article.pk
        for article in sorted(here, key=lambda article: (article.readers == chosen.readers, article.pk))
        if (key := _question_key(article.title)) in wanted and _tenant(article) == _tenant(chosen)
    }
    existing, changed = Article.objects.in_bulk(matches.values()), []
    for key, pk in matches.items():
        old, new = existing[pk], wanted[key]
        values = {"title": new.title, "text": new.text, "url": new.url or old.url, "readers": new.readers}
        if any(getattr(old, name) != value for name, value in values.items()):
            Article.objects.filter(pk=pk).update(**values, updated_at=timezone.now())
            changed.append(old)
    added = Article.objects.bulk_create([new for key, new in wanted.items() if key not in matches], _BATCH)
    log_all(operator(request), added, log, ADDITION)
    log_all(operator(request), changed, log)
    engine.articles_changed([*added, *changed])
    return (
        f"Imported {len(wanted):,} question{pluralize(wanted)}: {len(added):,} added, "
        f"{len(changed):,} updated, {len(matches) - len(changed):,} unchanged."
    )


def _question_key(title: str) -> str:
    return " ".join(title.casefold().split()).rstrip("?？؟ ")


# Both


def _tenant(article: Article) -> str:
    return tenant_key(article.tenant)


def _content(upload: "UploadedFile[bytes]") -> bytes:
    """Reads just enough of an oversized file for its reader to refuse it."""
    return bytes(upload.read(files.MOST_FILE_BYTES + 1))


def _new_article(form: SourceForm, document: Document) -> Article:
    chosen = form.instance
    return Article(
        **{
            name: getattr(chosen, name) for name in ("inbox", "readers", "tenant", "all_tenants", "published")
        },
        title=storable(document.title)[:TITLE_CHARS],
        text=storable(document.text or ""),
        url=storable(document.url or ""),
    )


def _form(admin: SourceAdmin[Article], request: HttpRequest, form: type[SourceForm]) -> SourceForm:
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    return for_request(form, request)(*sent, initial={"inbox": request.GET.get("inbox")})


def _to_list(admin: SourceAdmin[Article], request: HttpRequest, form: SourceForm) -> HttpResponse:
    if admin.has_view_permission(request):
        return redirect(f"{admin.url('article_changelist')}?inbox={form.instance.inbox_id}")
    return redirect(request.get_full_path())


def _render(
    admin: SourceAdmin[Article], request: HttpRequest, template: str, title: str, form: SourceForm, file: str
) -> HttpResponse:
    fields = ["inbox", file, *audience_fields(None), "published"]
    fieldsets: Any = [(None, {"fields": fields})]
    return admin.render(request, f"article/{template}", title, adminform=AdminForm(form, fieldsets, {}))
