"""What operators add to an inbox's knowledge."""

from collections.abc import Mapping
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from ..conf import config
from .base import PrimaryManager, translated_names


class Readers(models.TextChoices):
    ANYONE = "anyone", _("Anyone")
    SIGNED_IN = "signed_in", _("Signed-in visitors")


class OperatorSource(models.Model):
    """Text for one inbox, and who may read it."""

    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+")
    readers = models.CharField(_("who may read it"), max_length=9, choices=Readers)
    # These two count only on a site with a CONTEXT. There, a row that has neither is shown to nobody.
    all_tenants = models.BooleanField(_("shared by all tenants"), default=False)
    tenant = models.JSONField(default=dict, blank=True)  # values that the visitor's context must have

    class Meta:
        abstract = True

    def may_be_read(self, *, signed_in: bool, context: Mapping[str, Any]) -> bool:
        if not (self.readers == Readers.ANYONE or (signed_in and self.readers == Readers.SIGNED_IN)):
            return False
        if self.tenant:
            return all(
                name in context and str(context[name]) == str(value) for name, value in self.tenant.items()
            )
        return self.all_tenants or config().context is None


@translated_names(
    _("article"), _("articles"), inbox=_("inbox"), title=_("title"), text=_("text"), published=_("published")
)
class Article(OperatorSource):
    """A text that an operator typed, uploaded or imported."""

    title = models.CharField(max_length=300)
    text = models.TextField(help_text=_("Markdown. Headings help the search."))
    url = models.CharField(_("link"), max_length=2000, blank=True, help_text=_("Where a citation leads."))
    published = models.BooleanField(default=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects = PrimaryManager["Article"]()

    def __str__(self) -> str:
        return self.title


@translated_names(
    _("page source"),
    _("page sources"),
    inbox=_("inbox"),
    origin=_("origin"),
    path=_("path"),
    is_sitemap=_("is sitemap"),
)
class PageSource(OperatorSource):
    """Some of the site's own pages, which are read as an anonymous visitor sees them."""

    origin = models.CharField(max_length=300)  # such as https://shop.example
    path = models.CharField(max_length=500)  # of a sitemap, or of the page under which the others are
    is_sitemap = models.BooleanField(default=False)

    objects = PrimaryManager["PageSource"]()

    def __str__(self) -> str:
        return f"{self.origin}{self.path}"
