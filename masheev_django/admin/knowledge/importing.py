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
from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from django.utils.functional import lazy
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from ... import engine
from ...documents import files, sheets
from ...documents.document import Document, Unreadable
from ...documents.preparing import is_link
from ...models import Article, Inbox
from ...text import storable
from ..shared.base import operator, require, write_lock_on_post
from ..shared.formatting import number
from .source_admin import SourceAdmin, for_request
from .source_form import SourceForm, audience_fields, tenant_key

TITLE_CHARS = Article._meta.get_field("title").max_length or 0
LINK_RULE = _(
    "Write a path such as /help/, or an address that starts with https:// or http://, and is short."
)
_MOST_PROBLEMS = 10
_BATCH = 200


class _ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True

    def build_attrs(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        too_many = gettext("Choose at most %(most)s files at a time.") % {"most": most}
        limit = {"data-most-files": str(most), "data-too-many": too_many} if most else {}
        return super().build_attrs(*args, **kwargs) | limit


class _ManyFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        """Leaves each file's faults to its reading, so that one bad file does not refuse the rest."""
        return list(data) if data else super().clean(None)


def _accept(suffixes: Any) -> dict[str, str]:
    return {"accept": ",".join(sorted(suffixes))}


def _kinds_of_file() -> str:
    size = filesizeformat(files.MOST_FILE_BYTES)
    return gettext("PDF, Word, Markdown, HTML or text, up to %(size)s each.") % {"size": size}


class UploadForm(SourceForm):
    uploads = _ManyFilesField(
        label=_("Files"),
        widget=_ManyFilesInput(_accept(files.FILE_SUFFIXES)),
        help_text=lazy(_kinds_of_file, str)(),
    )

    class Meta:
        model = Article
        fields = ["inbox", "readers", "published"]
        help_texts = {"published": _("Untick this to check the text before the assistant reads it.")}


class SheetForm(SourceForm):
    sheet = forms.FileField(
        label=_("Sheet"),
        widget=forms.FileInput(_accept(sheets.SHEET_SUFFIXES)),
        help_text=_("CSV, TSV or xlsx."),
    )

    class Meta(UploadForm.Meta):
        help_texts = {"published": _("For new questions. Those that are here already stay as they are.")}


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
                    warning = gettext("Only part of %(file)s was read.") % {"file": upload.name}
                    admin.message_user(request, f"{warning} {document.problem}", messages.WARNING)
        if not problems:
            return _to_list(admin, request, form)
        form.add_error("uploads", forms.ValidationError(problems))
    return _render(admin, request, "upload", gettext("Upload files"), form, "uploads")


def _add_file(admin: SourceAdmin[Article], request: HttpRequest, article: Article, name: str) -> None:
    """Never replaces an article: two different files may well have one title."""
    namesakes = Article.objects.filter(inbox=article.inbox, title=article.title)
    names = {"file": name, "title": article}
    with write_lock_on_post(request):
        same = (other for other in namesakes.filter(text=article.text).defer("text"))
        if any(_tenant(other) == _tenant(article) and other.readers == article.readers for other in same):
            admin.message_user(
                request, gettext("The file %(file)s is here already, as “%(title)s”.") % names, messages.INFO
            )
            return
        has_namesake = any(_tenant(other) == _tenant(article) for other in namesakes.defer("text"))
        article.save()
        admin.log_addition(request, article, storable(gettext("Uploaded as %(file)s.") % names))
    added = gettext("Added “%(title)s” from %(file)s.") % names
    if has_namesake:
        advice = gettext("An older article has the same title. Delete that one if this replaces it.")
        admin.message_user(request, f"{added} {advice}", messages.WARNING)
    else:
        admin.message_user(request, added, messages.SUCCESS)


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
            log = gettext("Imported from %(file)s.") % {"file": upload.name}
            with write_lock_on_post(request):
                outcome = _merge(request, form, rows, storable(log))
            admin.message_user(request, outcome, messages.SUCCESS)
            return _to_list(admin, request, form)
        form.add_error("sheet", forms.ValidationError([*problems, gettext("Nothing was imported.")]))
    return _render(admin, request, "import", gettext("Import questions and answers"), form, "sheet")


def _problems_of(rows: list[Document]) -> list[str]:
    problems = []
    firsts: dict[str, Document] = {}
    for row in rows:
        if len(row.title) > TITLE_CHARS:
            problem = gettext("Row %(row)s has a question of more than %(most)s characters. Shorten it.")
            problems.append(problem % {"row": row.id, "most": TITLE_CHARS})
        if row.url and not is_link(row.url):
            problem = gettext("Row %(row)s has a link that cannot be used.") % {"row": row.id}
            problems.append(f"{problem} {LINK_RULE}")
        if (first := firsts.setdefault(_question_key(row.title), row)).text != row.text:
            problem = gettext("Rows %(first)s and %(second)s answer “%(question)s” differently. Keep one.")
            problems.append(problem % {"first": first.id, "second": row.id, "question": first.title[:60]})
    if more := len(problems[_MOST_PROBLEMS:]):
        rest = ngettext("There is %(count)s more problem.", "There are %(count)s more problems.", more)
        return [*problems[:_MOST_PROBLEMS], rest % {"count": number(more)}]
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
    return ngettext(
        "Imported %(count)s question: %(added)s added, %(updated)s updated, %(unchanged)s unchanged.",
        "Imported %(count)s questions: %(added)s added, %(updated)s updated, %(unchanged)s unchanged.",
        len(wanted),
    ) % {
        "count": number(len(wanted)),
        "added": number(len(added)),
        "updated": number(len(changed)),
        "unchanged": number(len(matches) - len(changed)),
    }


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
