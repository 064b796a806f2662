from django.db import models

from .base import PrimaryManager


class DailyUsage(models.Model):
    """What one inbox used of one model in one UTC day. Deleting conversations leaves it as it is."""

    pk = models.CompositePrimaryKey("inbox", "day", "model")
    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="usage", db_index=False)
    day = models.DateField()
    model = models.CharField(max_length=100, blank=True)  # the alias; empty in the row for `conversations`

    conversations = models.PositiveBigIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)  # the next two included
    cached_tokens = models.PositiveBigIntegerField(default=0)
    cache_write_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)

    objects = PrimaryManager["DailyUsage"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.day} {self.model}"
