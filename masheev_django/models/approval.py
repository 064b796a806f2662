import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from .base import PrimaryManager


class Approver(models.TextChoices):
    VISITOR = "visitor"
    STAFF = "staff"


class ApprovalState(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    DECLINED = "declined"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Approval(models.Model):
    """Permission for one call. It copies what it covers, because it outlives its conversation."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    inbox = models.ForeignKey("Inbox", models.PROTECT, related_name="approvals")
    conversation = models.ForeignKey("Conversation", models.SET_NULL, null=True, related_name="approvals")
    call = models.ForeignKey("ToolCall", models.SET_NULL, null=True, related_name="approvals")
    visitor = models.CharField(max_length=255, db_index=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    tool_name = models.CharField(max_length=64)
    arguments = models.JSONField(default=dict)
    sentence = models.TextField(blank=True)
    approver = models.CharField(max_length=7, choices=Approver)
    permission = models.CharField(max_length=255, blank=True)  # needed besides `decide_approval`
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)

    state = models.CharField(max_length=9, choices=ApprovalState, default=ApprovalState.PENDING)
    decided_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    decided_by_name = models.CharField(max_length=255, blank=True)
    decided_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True)
    outcome = models.CharField(max_length=17, blank=True)  # the call's final state

    objects = PrimaryManager["Approval"]()

    class Meta:
        default_permissions = ("view",)
        permissions = [("decide_approval", "Can approve or decline requests")]
        constraints = [
            models.UniqueConstraint(fields=["call", "approver"], name="masheev_asked_once"),
            models.CheckConstraint(
                condition=Q(state=ApprovalState.PENDING, decided_at__isnull=True)
                | (~Q(state=ApprovalState.PENDING) & Q(decided_at__isnull=False)),
                name="masheev_decided_with_time",
            ),
        ]
        indexes = [
            models.Index(fields=["state", "approver", "created_at"], name="masheev_approvals_by_state"),
            models.Index(fields=["-created_at"], name="masheev_approvals_by_age"),
        ]

    def __str__(self) -> str:
        return self.sentence or self.tool_name


@receiver(pre_delete, sender="masheev.Conversation")
def _cancel_orphans(*, instance: models.Model, **kwargs: object) -> None:
    """Deleting a user deletes their conversations without going through the engine."""
    waiting = Approval.objects.filter(conversation=instance.pk, state=ApprovalState.PENDING)
    waiting.update(state=ApprovalState.CANCELLED, decided_at=timezone.now(), outcome="cancelled")
