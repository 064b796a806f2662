from django.db import models

from ..base import PrimaryManager


class Reservation(models.Model):
    """Tokens set aside for a model call in flight. It lasts only as long as the lease that made it."""

    id = models.UUIDField(primary_key=True)
    # No foreign key, since the call must still be charged after its conversation is deleted.
    conversation_id = models.UUIDField()
    fence = models.PositiveBigIntegerField()
    tokens = models.PositiveBigIntegerField()  # the most that the call can cost
    presumed_tokens = models.PositiveBigIntegerField()  # what is charged if its process never reports

    # The keys of the counters that it will be charged to. A share that does not apply is empty.
    inbox_key = models.CharField(max_length=255)
    visitor_key = models.CharField(max_length=255, blank=True)
    address_key = models.CharField(max_length=255, blank=True)
    network_key = models.CharField(max_length=255, blank=True)
    guests_key = models.CharField(max_length=255, blank=True)

    objects = PrimaryManager["Reservation"]()

    class Meta:
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                condition=models.Q(presumed_tokens__lte=models.F("tokens")),
                name="masheev_presumed_within_reserved",
            )
        ]

    def __str__(self) -> str:
        return f"{self.tokens} of {self.inbox_key}"
