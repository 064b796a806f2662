import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from asgiref.sync import sync_to_async
from django.core.files.base import ContentFile
from django.db import models
from django.db.models import Q
from django.utils import timezone
from pydantic_core import PydanticCustomError, core_schema

from ..conf import TAKES_FILE
from .base import PrimaryManager

CHUNK_BYTES = 512 * 1024
_MOST_NAMES_LISTED = 10
_conversation_in_reach = ContextVar[uuid.UUID | None]("masheev_attachments_of", default=None)


class Attachment(models.Model):
    """A file that a visitor uploaded. It has no conversation until a message takes it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+", db_index=False)
    visitor = models.CharField(max_length=255, db_index=True)
    context_key = models.CharField(max_length=64, blank=True)
    address_hash = models.CharField(max_length=16, blank=True)  # for a guest, whose address has a share too
    conversation = models.ForeignKey(
        "Conversation", models.CASCADE, null=True, related_name="attachments", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)

    name = models.CharField(max_length=120)  # by which the model passes it to a tool
    media_type = models.CharField(max_length=20)  # as found in its content
    size = models.PositiveBigIntegerField()  # as stored
    width = models.PositiveIntegerField(null=True)
    height = models.PositiveIntegerField(null=True)
    pages = models.PositiveIntegerField(null=True)
    refused_by = models.CharField(max_length=100, blank=True)  # the alias that is no longer sent it
    text = models.TextField(blank=True)  # of a PDF or a text file, for the model
    text_is_partial = models.BooleanField(default=False)

    objects = PrimaryManager["Attachment"]()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["conversation", "name"], name="masheev_one_per_name")]
        indexes = [
            models.Index(fields=["inbox", "visitor", "address_hash", "size"], name="masheev_storage_used"),
            models.Index(fields=["created_at"], condition=Q(conversation=None), name="masheev_unsent"),
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        """As a tool's parameter, it is given by name."""
        return core_schema.no_info_after_validator_function(_named, core_schema.str_schema())

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {
            "type": "string",
            "description": "The name of a file that the user attached.",
            TAKES_FILE: True,
        }

    @property
    def kind(self) -> str:
        """One of "image", "pdf" and "text"."""
        return "pdf" if self.media_type == "application/pdf" else self.media_type.partition("/")[0]

    @property
    def chunk_count(self) -> int:
        return -(-self.size // CHUNK_BYTES)

    def read_chunk(self, index: int) -> bytes:
        """Raises `AttachmentChunk.DoesNotExist` if the file has been deleted."""
        chunks = AttachmentChunk.objects.values_list("data", flat=True)
        return bytes(chunks.get(attachment=self.pk, index=index))

    def read(self) -> bytes:
        return b"".join(map(self.read_chunk, range(self.chunk_count)))

    async def aread(self) -> bytes:
        return await sync_to_async(self.read)()

    def as_file(self) -> "ContentFile[bytes]":
        """Returns a copy that a `FileField` can take."""
        return ContentFile(self.read(), name=self.name)

    def as_part(self) -> dict[str, Any]:
        """Returns what its message keeps of it, so that showing a message needs no other row."""
        facts = {name: getattr(self, name) for name in ("name", "media_type", "size", "width", "height")}
        return {"type": "file", "id": str(self.pk)} | {name: fact for name, fact in facts.items() if fact}


class AttachmentChunk(models.Model):
    """A piece of a file, small enough that writing or reading it holds up nobody."""

    pk = models.CompositePrimaryKey("attachment", "index")
    attachment = models.ForeignKey(Attachment, models.CASCADE, related_name="+", db_index=False)
    index = models.PositiveIntegerField()
    data = models.BinaryField()

    objects = PrimaryManager["AttachmentChunk"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.attachment_id} {self.index}"


@contextmanager
def naming_files_of(conversation_id: uuid.UUID) -> Iterator[None]:
    """Says whose files a tool's arguments may name."""
    token = _conversation_in_reach.set(conversation_id)
    try:
        yield
    finally:
        _conversation_in_reach.reset(token)


def _named(name: str) -> Attachment:
    conversation_id = _conversation_in_reach.get()
    files = (
        Attachment.objects.filter(conversation=conversation_id)
        if conversation_id
        else Attachment.objects.none()
    )
    if found := files.filter(name=name).first():
        return found
    names = files.order_by("-created_at").values_list("name", flat=True)[:_MOST_NAMES_LISTED]
    problem = "No such file is attached to this conversation. Its files are: {names}"
    raise PydanticCustomError("unknown_attachment", problem, {"names": ", ".join(names) or "none"})
