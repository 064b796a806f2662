import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager, translated_names


class Approver(models.TextChoices):
    VISITOR = "visitor", _("Visitor")
    STAFF = "staff", _("Staff")


class ApprovalState(models.TextChoices):
    PENDING = "pending", _("Pending")
    APPROVED = "approved", _("Approved")
    DECLINED = "declined", _("Declined")
    EXPIRED = "expired", _("Expired")
    CANCELLED = "cancelled", _("Cancelled")


class Voided(models.TextChoices):
    """Why a request could not be acted on, whatever its approver said."""

    CHANGED = "changed", _("The tool, or what it would do, changed after this request was made.")
    DECIDER = "decider", _("Whoever approved this request may no longer approve it.")
    KEY_REVOKED = "key_revoked", _("The API key that made this request was revoked or deleted.")
    USER_DISABLED = "user_disabled", _("The user who made this request was disabled.")


@translated_names(_("approval"), _("approvals"), inbox=_("inbox"), visitor=_("visitor"), state=_("state"))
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
    language = models.CharField(max_length=35, blank=True)  # of the sentence
    fingerprint = models.CharField(max_length=64, blank=True)  # of the tool; version 0.1.0 stored none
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
    voided = models.CharField(max_length=13, choices=Voided, blank=True)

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
            models.CheckConstraint(
                condition=Q(voided="") | ~Q(state=ApprovalState.PENDING), name="masheev_voided_is_closed"
            ),
        ]
        indexes = [
            models.Index(fields=["state", "approver", "created_at"], name="masheev_approvals_by_state"),
            models.Index(fields=["-created_at"], name="masheev_approvals_by_age"),
            models.Index(fields=["state", "outcome", "-created_at"], name="masheev_approvals_by_outcome"),
        ]

    def __str__(self) -> str:
        return self.sentence or self.tool_name


@receiver(pre_delete, sender="masheev.Conversation")
def _cancel_orphans(*, instance: models.Model, **kwargs: object) -> None:
    """The site's own code may delete a conversation without going through the engine."""
    waiting = Approval.objects.filter(conversation=instance.pk, state=ApprovalState.PENDING)
    waiting.update(state=ApprovalState.CANCELLED, decided_at=timezone.now(), outcome="cancelled")
