"""What staff keep about a conversation. No event, prompt or mail is made from these tables."""

import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager
from .conversation import Conversation


class Note(models.Model):
    """What a member of staff wrote for their colleagues alone."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="notes")
    position = models.PositiveIntegerField()  # it stands before the message that has this one
    text = models.TextField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    author_name = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = PrimaryManager["Note"]()

    class Meta:
        default_permissions = ()
        ordering = ["position", "created_at"]

    def __str__(self) -> str:
        return str(self.id)


class DeskEventKind(models.TextChoices):
    ASKED = "asked", _("The visitor asked for a person")
    PASSED = "passed", _("The assistant asked for a person")
    WITHDRAWN = "withdrawn", _("The visitor went back to the assistant")
    TAKEN_OVER = "taken_over", _("Taken over")
    HANDED_BACK = "handed_back", _("Handed back to the assistant")
    ASSIGNED = "assigned", _("Assigned")
    RESOLVED = "resolved", _("Resolved")
    REOPENED = "reopened", _("Reopened")
    CHECKED = "checked", _("An unknown outcome was checked")


class DeskEvent(models.Model):
    """A change in who has a conversation, for staff's transcript."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="desk_events")
    position = models.PositiveIntegerField()  # it stands before the message that has this one
    desk_version = models.PositiveIntegerField()  # the conversation's, once this had happened
    kind = models.CharField(max_length=11, choices=DeskEventKind)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    by_name = models.CharField(max_length=255, blank=True)
    assignee_name = models.CharField(max_length=255, blank=True)
    reason = models.TextField(blank=True)
    summary = models.TextField(blank=True)
    call_id = models.UUIDField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = PrimaryManager["DeskEvent"]()

    class Meta:
        default_permissions = ()
        ordering = ["desk_version"]

    def __str__(self) -> str:
        return self.get_kind_display()


class Queue(Conversation):
    """Names the queue's page in the admin's index, which lists only models."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("queue")


class VisitorLookup(Conversation):
    """Names, in the same way, the page that exports or erases a visitor's data."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("visitors' data")
