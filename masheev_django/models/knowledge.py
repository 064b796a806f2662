"""What operators add to an inbox's knowledge."""

from collections.abc import Mapping
from typing import Any

from django.db import models

from ..conf import config
from .base import PrimaryManager


class Readers(models.TextChoices):
    ANYONE = "anyone", "Anyone"
    SIGNED_IN = "signed_in", "Signed-in visitors"


class OperatorSource(models.Model):
    """Text for one inbox, and who may read it."""

    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+")
    readers = models.CharField("who may read it", max_length=9, choices=Readers)
    # These two count only on a site with a CONTEXT. There, a row that has neither is shown to nobody.
    all_tenants = models.BooleanField("shared by all tenants", default=False)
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


class Article(OperatorSource):
    """A text that an operator typed, uploaded or imported."""

    title = models.CharField(max_length=300)
    text = models.TextField(help_text="Markdown. Headings help the search.")
    url = models.CharField("link", max_length=2000, blank=True, help_text="Where a citation leads.")
    published = models.BooleanField(default=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects = PrimaryManager["Article"]()

    def __str__(self) -> str:
        return self.title


class PageSource(OperatorSource):
    """Some of the site's own pages, which are read as an anonymous visitor sees them."""

    origin = models.CharField(max_length=300)  # such as https://shop.example
    path = models.CharField(max_length=500)  # of a sitemap, or of the page under which the others are
    is_sitemap = models.BooleanField(default=False)

    objects = PrimaryManager["PageSource"]()

    def __str__(self) -> str:
        return f"{self.origin}{self.path}"
