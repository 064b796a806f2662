"""The search index. All of it can be made again from its sources.

The tables for search by words differ between databases, so their migration adds them in SQL.
"""

from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from .base import PrimaryManager


class IndexedSource(models.Model):
    """How far the index has got with one source."""

    key = models.CharField(max_length=120, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)  # when it should next be read
    read_at = models.DateTimeField(null=True)  # when its last complete reading began
    read_seconds = models.FloatField(null=True)  # how long its last reading took
    progress = models.PositiveIntegerField(null=True)  # documents so far, while it is being read
    error = models.TextField(blank=True)  # why its last reading failed
    skipped = models.JSONField(default=list)  # [{id, problem}] for the first documents that were left out
    embedding_error = models.TextField(blank=True)
    id_model = models.CharField(max_length=200, blank=True)  # the watched model whose keys are its ids

    document_count = models.IntegerField(default=0)
    passage_count = models.IntegerField(default=0)
    word_count = models.BigIntegerField(default=0)

    objects = PrimaryManager["IndexedSource"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class SourceChange(models.Model):
    """A save or deletion that the index has not caught up with. Rows are only added, so no save waits."""

    source_key = models.CharField(max_length=120)
    model = models.CharField(max_length=200)
    object_id = models.CharField(max_length=500)  # empty if any may have changed

    objects = PrimaryManager["SourceChange"]()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["source_key", "object_id"], name="masheev_changes")]

    def __str__(self) -> str:
        return f"{self.model} {self.object_id}"


class IndexedDocument(models.Model):
    source = models.ForeignKey(IndexedSource, models.CASCADE, related_name="documents", db_index=False)
    key = models.CharField(max_length=500)  # its id, as text
    key_is_number = models.BooleanField(default=False)
    title = models.CharField(max_length=300)
    url = models.CharField(max_length=2000)
    digest = models.CharField(max_length=32)
    checked_at = models.DateTimeField(default=timezone.now)  # when its text was read, at the earliest

    objects = PrimaryManager["IndexedDocument"]()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="masheev_one_document")]

    def __str__(self) -> str:
        return self.title


class Passage(models.Model):
    """A piece of a document. Its text never changes: an edit makes a new row."""

    document = models.ForeignKey(IndexedDocument, models.CASCADE, related_name="passages")
    source = models.ForeignKey(IndexedSource, models.CASCADE, related_name="+", db_index=False)
    position = models.PositiveIntegerField()
    heading = models.TextField()  # those that it stands under
    text = models.TextField()
    words = models.TextField()  # as they are searched, with spaces between them
    embedder = models.CharField(max_length=16, default="")  # which model made its vector
    vector = models.BinaryField(null=True)  # one signed byte for each dimension

    objects = PrimaryManager["Passage"]()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["source", "embedder"], name="masheev_to_embed")]

    def __str__(self) -> str:
        return self.text[:50]


class BitsField(models.BinaryField):
    """Bytes, which PostgreSQL keeps as a bit string so that pgvector can compare them."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return "varbit" if connection.vendor == "postgresql" else super().db_type(connection)

    def get_db_prep_value(self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False) -> Any:
        if connection.vendor != "postgresql":
            return super().get_db_prep_value(value, connection, prepared)
        return f"x{bytes(value).hex()}"

    def from_db_value(self, value: Any, expression: Any, connection: BaseDatabaseWrapper) -> bytes:
        return int(value, 2).to_bytes(len(value) // 8) if isinstance(value, str) else bytes(value)


class ShortVector(models.Model):
    """A passage's vector at one bit for each dimension, in a table that is small enough to scan."""

    passage = models.OneToOneField(Passage, models.CASCADE, related_name="+")
    source = models.ForeignKey(IndexedSource, models.CASCADE, related_name="+", db_index=False)
    embedder = models.CharField(max_length=16)
    bits = BitsField()

    objects = PrimaryManager["ShortVector"]()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["source", "id"], name="masheev_new_vectors")]

    def __str__(self) -> str:
        return str(self.passage_id)


class WordCount(models.Model):
    """How many of a source's passages hold a word. Rare words count for more, and cost less to look up."""

    source = models.ForeignKey(IndexedSource, models.CASCADE, related_name="+", db_index=False)
    word = models.CharField(max_length=40)
    passages = models.IntegerField()

    objects = PrimaryManager["WordCount"]()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["source", "word"], name="masheev_one_count")]

    def __str__(self) -> str:
        return self.word
