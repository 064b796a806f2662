from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager


class Status(models.TextChoices):
    RUNNING = "running", _("Running")
    CLIENT_TOOL_CALL = "client_tool_call", _("Waiting for the page")
    APPROVAL_REQUIRED = "approval_required", _("Waiting for approval")
    DONE = "done", _("Done")
    STOPPED = "stopped", _("Stopped")
    ERROR = "error", _("Failed")


UNDER_WAY = (Status.RUNNING, Status.CLIENT_TOOL_CALL, Status.APPROVAL_REQUIRED)
ENDED = (Status.DONE, Status.STOPPED, Status.ERROR)


class Turn(models.Model):
    """The work on one message, from its first model call to its answer. It has that message's id."""

    id = models.UUIDField(primary_key=True)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="turns", db_index=False)
    position = models.PositiveIntegerField()  # the message's
    status = models.CharField(max_length=20, choices=Status)
    session_id = models.UUIDField(null=True)  # where the visitor last spoke, decided or ran a call
    # {language?, by_key?, tools?, instructions?, response_schema?, replaces_from?}. A regenerated turn has
    # the last, which is the position of the first turn that it replaces.
    options = models.JSONField(default=dict)

    call_count = models.PositiveIntegerField(default=0)
    crash_count = models.PositiveIntegerField(default=0)  # leases that lapsed
    correction_count = models.PositiveIntegerField(default=0)  # answers that missed their schema
    superseded = models.BooleanField(default=False)  # a newer message cancelled what it waited for
    found = models.JSONField(null=True)  # for its message: the ids of passages, in a list for each document
    reviewed = models.BooleanField(default=False)  # an operator took it off the unanswered questions

    reply_id = models.UUIDField(null=True)  # its latest assistant message
    output = models.JSONField(null=True)  # a typed answer, parsed
    error = models.JSONField(null=True)  # {code, message, retryAfter?}
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = PrimaryManager["Turn"]()

    class Meta:
        default_permissions = ()
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position"], name="masheev_turn_order"),
            models.CheckConstraint(
                condition=Q(status__in=UNDER_WAY, finished_at__isnull=True)
                | Q(status__in=ENDED, finished_at__isnull=False),
                name="masheev_turn_ends_with_time",
            ),
            models.CheckConstraint(
                condition=Q(status=Status.ERROR, error__isnull=False)
                | (~Q(status=Status.ERROR) & Q(error__isnull=True)),
                name="masheev_turn_fails_with_error",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.id} ({self.status})"
