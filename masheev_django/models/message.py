import uuid
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ..words import every_word
from .base import PrimaryManager


class Role(models.TextChoices):
    USER = "user", _("Visitor")
    ASSISTANT = "assistant", _("Assistant")
    STAFF = "staff", _("Staff")
    NOTICE = "notice", _("Notice")  # to the model alone: a line of the engine's own words, and then data


class MessageState(models.TextChoices):
    COMPLETE = "complete", _("Complete")
    STOPPED = "stopped", _("Stopped")
    INCOMPLETE = "incomplete", _("Incomplete")


def words_of(role: str, content: str) -> str:
    return "" if role == Role.NOTICE else every_word(content)


class MessageQuerySet(models.QuerySet["Message"]):
    """Keeps `words` in step with `content`, so that text which a site blanks out is no longer found."""

    def update(self, **changes: Any) -> int:
        if "content" not in changes:
            return super().update(**changes)
        with transaction.atomic(self.db):
            ids = list(self.values_list("pk", flat=True))
            count = super().update(**changes)
            for pk in ids:
                message = self.model._default_manager.using(self.db).filter(pk=pk)
                message.update(words=words_of(*message.values_list("role", "content").get()))
        return count

    def bulk_create(self, objs: Any, *args: Any, **kwargs: Any) -> list[Any]:
        messages = list(objs)
        for message in messages:
            message.words = words_of(message.role, message.content)
        return super().bulk_create(messages, *args, **kwargs)


class MessageManager(PrimaryManager["Message"]):
    _queryset_class = MessageQuerySet


class Message(models.Model):
    """What a visitor, the assistant, staff or the engine said."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="messages", db_index=False)
    # Its place in the history. A message that arrives during a turn has none until its own turn starts.
    position = models.PositiveIntegerField(null=True)
    turn_id = models.UUIDField(null=True)
    role = models.CharField(max_length=9, choices=Role)
    content = models.TextField(blank=True)  # its text
    words = models.TextField(blank=True, editable=False)  # as staff's search reads it; see `word_index`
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
    cached_tokens = models.PositiveIntegerField(default=0)  # of the input, as are the next
    cache_write_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    duration_ms = models.PositiveIntegerField(null=True)
    rating = models.CharField(
        max_length=4, choices=[("up", _("Thumbs up")), ("down", _("Thumbs down"))], blank=True
    )
    rating_comment = models.TextField(blank=True)

    objects = MessageManager()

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

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.words = words_of(self.role, self.content)
        if "content" in (named := kwargs.get("update_fields") or ()):
            kwargs["update_fields"] = {*named, "words"}
        super().save(*args, **kwargs)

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
