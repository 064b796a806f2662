from typing import TypeVar

from django.db import models, router

M = TypeVar("M", bound=models.Model)


class PrimaryManager(models.Manager[M]):
    """Reads where it writes: a replica's lag would hide a claim, a revocation or a switch."""

    def get_queryset(self) -> models.QuerySet[M]:
        return models.QuerySet(self.model, using=self._db or router.db_for_write(self.model))
