import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from .base import PrimaryManager


class Role(models.TextChoices):
    USER = "user", "Visitor"
    ASSISTANT = "assistant"
    STAFF = "staff"
    NOTICE = "notice"  # to the model alone: a line of the engine's own words, and then data


class MessageState(models.TextChoices):
    COMPLETE = "complete"
    STOPPED = "stopped"
    INCOMPLETE = "incomplete"


class Message(models.Model):
    """What a visitor, the assistant, staff or the engine said."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="messages", db_index=False)
    # Its place in the history. A message that arrives during a turn has none until its own turn starts.
    position = models.PositiveIntegerField(null=True)
    turn_id = models.UUIDField(null=True)
    role = models.CharField(max_length=9, choices=Role)
    content = models.TextField(blank=True)  # its text
    extra_parts = models.JSONField(null=True)  # whatever it holds besides; read `parts`
    withheld = models.BooleanField(default=False)  # a content filter refused it, or its calls' results
    replaced = models.BooleanField(default=False)  # by a regeneration; only staff still see it
    state = models.CharField(max_length=10, choices=MessageState, default=MessageState.COMPLETE)
    created_at = models.DateTimeField(default=timezone.now)

    client_id = models.CharField(max_length=100, null=True)  # noqa: DJ001 - unique unless absent
    session_id = models.UUIDField(null=True)
    turn_options = models.JSONField(null=True)  # kept here only until its turn starts
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )

    model = models.CharField(max_length=100, blank=True)
    provider_data = models.JSONField(null=True)
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    duration_ms = models.PositiveIntegerField(null=True)
    rating = models.CharField(
        max_length=4, choices=[("up", "Thumbs up"), ("down", "Thumbs down")], blank=True
    )

    objects = PrimaryManager["Message"]()

    class Meta:
        default_permissions = ()
        ordering = [models.F("position").asc(nulls_last=True), "created_at"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position"], name="masheev_one_per_position"),
            models.UniqueConstraint(fields=["conversation", "client_id"], name="masheev_sent_once"),
        ]
        indexes = [
            models.Index(fields=["author"], condition=Q(author__isnull=False), name="masheev_by_author")
        ]

    def __str__(self) -> str:
        return f"{self.role}: {self.content[:50]}"

    @property
    def parts(self) -> list[dict[str, Any]]:
        """Its text as `{type: "text", text}`, then each `{type: "source", number, title, url, text?}`.

        A visitor's message may have a `{type: "page", url, title, context?}` instead, and a
        `{type: "file", id, name, media_type, size, width?, height?}` for each attachment.
        """
        text = [{"type": "text", "text": self.content}] if self.content else []
        return [*text, *(self.extra_parts or ())]

    @property
    def files(self) -> list[dict[str, Any]]:
        return [part for part in self.extra_parts or () if part["type"] == "file"]
