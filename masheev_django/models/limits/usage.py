from django.db import models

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
