from django.db import models

from ..base import PrimaryManager


class Counter(models.Model):
    """A number that all processes share until it expires: a rate, a budget or a lock."""

    key = models.CharField(max_length=255, primary_key=True)
    value = models.BigIntegerField()
    expires = models.BigIntegerField(db_index=True)  # Unix time

    objects = PrimaryManager["Counter"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.key} = {self.value}"
