from django.conf import settings
from django.db import models

from . import tenancy


class OfCurrentTenant(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(tenant=tenancy.current.get())


class Invoice(models.Model):
    tenant = models.SlugField()
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=100)

    objects = OfCurrentTenant()

    def __str__(self):
        return self.title
