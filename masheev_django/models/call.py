import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager


class CallKind(models.TextChoices):
    SERVER = "server"
    BACKGROUND = "background"
    CLIENT = "client"


class CallState(models.TextChoices):
    READY = "ready", _("Ready")
    AWAITING_APPROVAL = "awaiting_approval", _("Awaiting Approval")
    OFFERED = "offered", _("Waiting to be picked up")  # by a page or a background worker
    RUNNING = "running", _("Running")  # claimed

    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    DECLINED = "declined", _("Declined")
    EXPIRED = "expired", _("Expired")
    CANCELLED = "cancelled", _("Cancelled")
    UNKNOWN = "unknown", _("Outcome unknown")


_OPEN = (CallState.READY, CallState.AWAITING_APPROVAL, CallState.OFFERED, CallState.RUNNING)
_CLOSED = tuple(state for state in CallState if state not in _OPEN)


class ToolCall(models.Model):
    """One use of a tool that the model asked for, with its state and its result."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey("Conversation", models.CASCADE, related_name="calls", db_index=False)
    inbox = models.ForeignKey("Inbox", models.PROTECT, related_name="+", db_index=False)
    message = models.ForeignKey("Message", models.CASCADE, related_name="calls")
    position = models.PositiveIntegerField()  # the message's
    index = models.PositiveIntegerField()
    turn_id = models.UUIDField()
    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=10, choices=CallKind, default=CallKind.SERVER)
    page_tool = models.BooleanField(null=True)  # true for the widget's own, whose name a page may also use
    arguments = models.JSONField(default=dict)
    provider_data = models.JSONField(null=True)

    state = models.CharField(max_length=17, choices=CallState, default=CallState.READY)
    # The session that it acts for. Once a client call runs, that is its claimant.
    session_id = models.UUIDField(null=True)
    open_to_all = models.BooleanField(default=False)  # the page that spoke did not pick it up
    asked = models.CharField(max_length=7, blank=True)  # whose approval was last asked for
    must_ask = models.BooleanField(default=False)  # the visitor must approve it, whatever its tool says
    detached = models.BooleanField(default=False)  # the conversation went on while it was still open
    idempotent = models.BooleanField(default=False)
    read_only = models.BooleanField(default=False)  # it may run beside the reply's other calls
    held_until = models.DateTimeField(null=True)  # behind a call that was closed while its code ran on
    round = models.PositiveIntegerField(default=0)  # how often it has become ready again
    attempts = models.PositiveIntegerField(default=0)
    timeout = models.FloatField(null=True)
    deadline = models.DateTimeField(null=True)

    result = models.JSONField(null=True)  # {success, data?, error?, display?, components?, events?}
    late_result = models.JSONField(null=True)
    held_outcome = models.JSONField(null=True)  # {state, result}, while the page that it led to is loading
    checked_at = models.DateTimeField(null=True)  # when staff looked into its unknown outcome
    checked_by_name = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = PrimaryManager["ToolCall"]()

    class Meta:
        default_permissions = ()
        ordering = ["position", "index"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position", "index"], name="masheev_call_order"),
            models.CheckConstraint(
                condition=Q(state__in=_OPEN, finished_at__isnull=True, result__isnull=True)
                | Q(state__in=_CLOSED, finished_at__isnull=False, result__isnull=False),
                name="masheev_call_ends_with_result",
            ),
            models.CheckConstraint(
                condition=~Q(state__in=(CallState.RUNNING, CallState.UNKNOWN)) | Q(attempts__gt=0),
                name="masheev_call_runs_claimed",
            ),
            models.CheckConstraint(
                condition=Q(late_result__isnull=True) | Q(state=CallState.UNKNOWN),
                name="masheev_late_only_if_unknown",
            ),
        ]
        indexes = [
            models.Index(fields=["inbox", "-created_at"], name="masheev_recent_calls"),
            models.Index(fields=["name"], name="masheev_calls_by_tool"),
            models.Index(fields=["conversation"], condition=Q(finished_at=None), name="masheev_open_calls"),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.state})"

    @property
    def is_open(self) -> bool:
        return self.finished_at is None

    @property
    def outcome(self) -> str:
        """Its state, as corrected by a late result."""
        if self.late_result is None:
            return self.state
        return CallState.SUCCEEDED if self.late_result["success"] else CallState.FAILED

    @property
    def needs_check(self) -> bool:
        """Whether it may have changed something, and nobody has found out."""
        return self.outcome == CallState.UNKNOWN and not self.read_only and not self.checked_at

    @property
    def duration_ms(self) -> int | None:
        if self.started_at and self.finished_at:
            return round((self.finished_at - self.started_at).total_seconds() * 1000)
        return None
