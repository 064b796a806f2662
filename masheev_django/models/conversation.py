import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager, translated_names
from .session import Session, hash_secret
from .turn import ENDED, UNDER_WAY, Status


class Handoff(models.TextChoices):
    NONE = "none", _("With the assistant")
    REQUESTED = "requested", _("Waiting for a person")
    ACTIVE = "active", _("With a person")


def _flag_index(flag: str) -> models.Index:
    return models.Index(fields=["-updated_at"], condition=Q(**{flag: True}), name=f"masheev_{flag}")


@translated_names(
    _("conversation"), _("conversations"), inbox=_("inbox"), visitor=_("visitor"), title=_("title")
)
class Conversation(models.Model):
    """The state machine. Only the engine writes it, and only while it holds this row's lock."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    inbox = models.ForeignKey("Inbox", models.PROTECT, related_name="conversations", db_index=False)
    visitor = models.CharField(max_length=255)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    context = models.JSONField(default=dict)
    context_key = models.CharField(max_length=64, blank=True)
    client_key = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001 - see `client_key_for`
    title = models.CharField(max_length=100, blank=True)
    is_trial = models.BooleanField(default=False)  # an operator started it on the "Try it" page
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    turn_id = models.UUIDField(null=True)  # the latest
    status = models.CharField(max_length=20, choices=Status, default=Status.DONE)  # a copy of that turn's
    draft_id = models.UUIDField(null=True)  # set while a model call is due or streaming
    draft = models.TextField(blank=True)

    version = models.PositiveBigIntegerField(default=0)  # transitions so far
    seq = models.PositiveBigIntegerField(default=0)  # events so far
    length = models.PositiveIntegerField(default=0)  # messages in the history
    window_start = models.PositiveIntegerField(default=0)  # the first position that the model still sees
    queued_message_count = models.PositiveIntegerField(default=0)
    open_call_count = models.PositiveIntegerField(default=0)

    # What model services refused, and so is left out of later requests.
    reasoning_start = models.PositiveIntegerField(default=0)  # the first position whose reasoning is sent
    withheld_before = models.PositiveIntegerField(default=0)  # all text before this position
    withheld_notes = models.CharField(max_length=64, blank=True)  # the hash of a page's notes
    # Reasoning before this position may quote passages, and so is not sent after its own turn.
    passages_end = models.PositiveIntegerField(null=True)

    lease_owner = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    fence = models.PositiveBigIntegerField(default=0)
    due_at = models.DateTimeField(null=True)  # when a sweeper should next look

    handoff = models.CharField(max_length=9, choices=Handoff, default=Handoff.NONE)
    handoff_reason = models.TextField(blank=True)  # these two are the assistant's words, for staff
    handoff_summary = models.TextField(blank=True)
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    resolved_at = models.DateTimeField(null=True)
    # Counts what staff should have read before they act: people's messages, notes and desk events.
    desk_version = models.PositiveIntegerField(default=0)

    waiting_since = models.DateTimeField(null=True)  # for a reply from staff
    unknown_since = models.DateTimeField(null=True)  # the oldest unknown outcome that needs a check
    needs_person_since = models.DateTimeField(null=True)  # the earlier of those two, but never in a trial
    had_person = models.BooleanField(default=False)  # one was asked for, or took over
    person_asked_at = models.DateTimeField(null=True)  # the first time
    person_replied_at = models.DateTimeField(null=True)  # the first time after that

    # What staff said or decided and the visitor has not seen, and when to mail them; see `state/unseen`.
    unseen = models.JSONField(null=True)
    mail_due_at = models.DateTimeField(null=True)
    mailed_at = models.DateTimeField(null=True)  # the latest time
    remind_at = models.DateTimeField(null=True)  # when to tell staff that a follow-up waits
    reminded_at = models.DateTimeField(null=True)

    has_failure = models.BooleanField(default=False)
    has_unknown = models.BooleanField(default=False)
    has_thumbs_down = models.BooleanField(default=False)

    objects = PrimaryManager["Conversation"]()

    class Meta:
        default_permissions = ("view", "delete")
        permissions = [
            ("reply_conversation", "Can take over and reply to conversations"),
            ("export_conversation", "Can export a visitor's data"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(status__in=ENDED) | Q(status__in=UNDER_WAY, turn_id__isnull=False),
                name="masheev_status_is_a_turns",
            ),
            models.CheckConstraint(
                condition=Q(draft_id__isnull=True) | Q(status=Status.RUNNING),
                name="masheev_draft_only_if_running",
            ),
            models.CheckConstraint(
                condition=Q(lease_owner__isnull=True, lease_until__isnull=True)
                | Q(lease_owner__isnull=False, lease_until__isnull=False),
                name="masheev_lease_has_an_end",
            ),
        ]
        indexes = [
            models.Index(fields=["visitor", "-created_at"], name="masheev_by_visitor"),
            models.Index(fields=["inbox", "-created_at"], name="masheev_by_inbox"),
            models.Index(fields=["-updated_at"], name="masheev_by_activity"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="masheev_due"),
            models.Index(fields=["handoff"], condition=~Q(handoff="none"), name="masheev_handed_off"),
            models.Index(
                fields=["needs_person_since"],
                condition=Q(needs_person_since__isnull=False),
                name="masheev_needs_person",
            ),
            models.Index(
                fields=["assignee"], condition=Q(assignee__isnull=False), name="masheev_by_assignee"
            ),
            _flag_index("has_failure"),
            _flag_index("has_unknown"),
            _flag_index("has_thumbs_down"),
        ]

    def __str__(self) -> str:
        return self.title or str(self.id)

    @staticmethod
    def client_key_for(session: Session, name: str) -> str:
        """The `client_key` for a client's own name for a conversation. It means nothing to other visitors."""
        return hash_secret("\n".join([session.visitor, str(session.inbox_id), session.context_key, name]))

    @property
    def in_turn(self) -> bool:
        return self.status in UNDER_WAY


class Event(models.Model):
    """A frame for the visitor's clients, stored by the transition that caused it."""

    pk = models.CompositePrimaryKey("conversation", "seq")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveBigIntegerField()
    frame = models.JSONField()
    session_id = models.UUIDField(null=True)  # the session that sent it, or that its call is meant for
    ends_turn = models.UUIDField(null=True)

    objects = PrimaryManager["Event"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.seq} {self.frame['type']}"
