"""The figures on an inbox's Usage and Results pages. They outlive conversations."""

from django.db import models
from django.db.models import Q

from ..base import PrimaryManager


class DailyUsage(models.Model):
    """What one inbox used of one model in one UTC day. Deleting conversations leaves it as it is."""

    pk = models.CompositePrimaryKey("inbox", "day", "model")
    # No constraint, whose check could wait for a lock on the inbox while this shared row is held.
    inbox = models.ForeignKey(
        "Inbox", models.CASCADE, related_name="usage", db_index=False, db_constraint=False
    )
    day = models.DateField()
    model = models.CharField(max_length=100, blank=True)  # the alias; empty in the row for the next two

    conversations = models.PositiveBigIntegerField(default=0)
    refusals = models.PositiveBigIntegerField(default=0)  # messages that the budget turned away
    input_tokens = models.PositiveBigIntegerField(default=0)  # the next two included
    cached_tokens = models.PositiveBigIntegerField(default=0)
    cache_write_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)

    objects = PrimaryManager["DailyUsage"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.day} {self.model}"


class Feedback(models.IntegerChoices):
    NONE = 0
    RATING = 1
    COMMENT = 2


class Outcome(models.Model):
    """What one conversation adds to its inbox's results. It holds no text."""

    conversation_id = models.UUIDField(null=True, db_index=True)  # until that is deleted
    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    started_at = models.DateTimeField()
    # The conversation's, when it was counted.
    version = models.BigIntegerField()
    changed_at = models.DateTimeField(null=True, db_index=True)
    is_final = models.BooleanField(default=False)  # a deletion left it, and it is in no total yet
    feedback = models.PositiveSmallIntegerField(default=Feedback.NONE.value)
    counts = models.JSONField(default=dict)

    objects = PrimaryManager["Outcome"]()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["inbox", "started_at"], name="masheev_outcomes"),
            models.Index(fields=["inbox", "started_at"], condition=Q(feedback__gt=0), name="masheev_rated"),
            models.Index(fields=["id"], condition=Q(is_final=True), name="masheev_final_outcomes"),
        ]

    def __str__(self) -> str:
        return str(self.conversation_id)


class DayTotal(models.Model):
    """The sum of one inbox's outcomes for a day in some time zone. It can be made again from them."""

    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    start = models.DateTimeField()
    end = models.DateTimeField()
    counts = models.JSONField(default=dict)

    objects = PrimaryManager["DayTotal"]()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["inbox", "start", "end"], name="masheev_one_total")]

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"
