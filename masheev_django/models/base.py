from collections.abc import Callable
from typing import Any, TypeVar

from django.db import models, router

M = TypeVar("M", bound=models.Model)


class PrimaryManager(models.Manager[M]):
    """Reads where it writes: a replica's lag would hide a claim, a revocation or a switch."""

    _queryset_class: type[models.QuerySet[M]] = models.QuerySet

    def get_queryset(self) -> models.QuerySet[M]:
        return self._queryset_class(self.model, using=self._db or router.db_for_write(self.model))


def translated_names(*own: Any, **fields: Any) -> Callable[[type[M]], type[M]]:
    """Gives a model its singular and plural, and its fields their names, as text that can be translated.

    They are the names that Django makes up. As a `verbose_name`, each would cost a step in a migration.
    """

    def name(model: type[M]) -> type[M]:
        if own:
            model._meta.verbose_name, model._meta.verbose_name_plural = own
        for field in model._meta.fields:
            field.verbose_name = fields.get(field.name, field.verbose_name)
        return model

    return name
