"""Lists the sources of an inbox: those in the site's code, its articles, and its pages."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _

from ...documents.document import Document, Skipped
from ...documents.pages import read_page, read_pages
from ...documents.sources import Source, declared_sources
from ...documents.watching import DOCUMENT, note_changes, once_committed
from ...models import Article, Inbox, PageSource
from ...tools import ToolContext
from ..base.db import connection, write_queue

_HAS_OPERATOR_SOURCES = Exists(Article.objects.filter(inbox=OuterRef("pk"))) | Exists(
    PageSource.objects.filter(inbox=OuterRef("pk"))
)


def has_sources(inbox: Inbox) -> bool:
    """Makes no query."""
    return inbox.has_operator_sources or bool(declared_sources.of_inbox(inbox.slug))


def sources_of(inbox: Inbox) -> list[Source]:
    own = _operator_sources([inbox.pk]) if inbox.has_operator_sources else []
    return [*declared_sources.of_inbox(inbox.slug), *own]


def all_sources() -> list[Source]:
    """Also corrects each inbox's `has_operator_sources`, which a bulk insert or a race may leave wrong."""
    inboxes = Inbox.objects.annotate(has=_HAS_OPERATOR_SOURCES).filter(
        Q(has=True) | Q(has_operator_sources=True)
    )
    rows = list(inboxes.values_list("pk", "has", "has_operator_sources"))
    if wrong := {inbox_id for inbox_id, has, noted in rows if has != noted}:
        _note_which_have_sources(wrong)
    return [*declared_sources.all(), *_operator_sources([inbox_id for inbox_id, has, _ in rows if has])]


def articles_changed(articles: Iterable[Article]) -> None:
    """Call it after a change that sends no signal, such as `bulk_create`."""
    for article in articles:
        on_article_changed(instance=article, using=connection().alias)


def on_article_changed(*, instance: Article, using: str, **kwargs: Any) -> None:
    _changed(using, instance.inbox_id, _articles_key(instance.inbox_id), DOCUMENT, [instance.pk])


def on_pages_changed(*, instance: PageSource, using: str, **kwargs: Any) -> None:
    _changed(using, instance.inbox_id, pages_key(instance))


def on_inbox_saved(*, instance: Inbox, created: bool, using: str, **kwargs: Any) -> None:
    """A save writes back the `has_operator_sources` that was loaded, which may be out of date."""
    if not created:
        once_committed(using, _note_which_have_sources, [instance.pk])


def pages_key(row: PageSource) -> str:
    return f"pages:{row.pk}"


def _articles_key(inbox_id: int) -> str:
    return f"articles:{inbox_id}"


def _changed(using: str, inbox_id: int, source_key: str, *change: Any) -> None:
    note_changes(using, source_key, *change)
    once_committed(using, _note_which_have_sources, [inbox_id])


def _note_which_have_sources(inbox_ids: set[int]) -> None:
    wrong = Inbox.objects.filter(~Q(has_operator_sources=_HAS_OPERATOR_SOURCES), pk__in=inbox_ids)
    with write_queue(connection()):
        wrong.update(has_operator_sources=_HAS_OPERATOR_SOURCES)


def _operator_sources(inbox_ids: list[int]) -> list[Source]:
    pages = PageSource.objects.filter(inbox__in=inbox_ids).order_by("pk")
    return [*map(_articles_source, inbox_ids), *map(_pages_source, pages)]


def _articles_source(inbox_id: int) -> Source:
    published = Article.objects.filter(inbox=inbox_id, published=True)

    def read(step: Callable[[], None]) -> Iterator[Document]:
        for article in published.iterator():
            yield Document(id=article.pk, title=article.title, text=article.text, url=article.url)

    def visible(ctx: ToolContext, ids: list[Any]) -> list[int]:
        articles = published.filter(pk__in=ids).only("readers", "all_tenants", "tenant")
        return [article.pk for article in articles if _may_read(article, ctx)]

    return Source(
        key=_articles_key(inbox_id),
        name="articles",
        read=read,
        admits=lambda ctx: True,
        visible=visible,
        audience=_("As each article says"),
    )


def _pages_source(row: PageSource) -> Source:
    def read(step: Callable[[], None]) -> Iterator[Document | Skipped]:
        # A reading answers for every change before it, and `row` may have been loaded long ago.
        if current := PageSource.objects.filter(pk=row.pk).first():
            yield from read_pages(current, step)

    return Source(
        key=pages_key(row),
        name=str(row),
        read=read,
        read_one=partial(read_page, row),
        admits=partial(_may_read, row),
        audience=row.get_readers_display(),
    )


def _may_read(row: Article | PageSource, ctx: ToolContext) -> bool:
    return row.may_be_read(signed_in=ctx.user.is_authenticated, context=ctx.context)
