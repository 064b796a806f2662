import uuid

from django.db import models
from django.utils import timezone

from .base import PrimaryManager


class Contact(models.Model):
    """The address that a visitor left in one conversation."""

    conversation = models.OneToOneField(
        "Conversation", models.CASCADE, primary_key=True, related_name="contact"
    )
    email = models.EmailField(db_index=True)  # in lower case
    name = models.CharField(max_length=100, blank=True)
    verified_at = models.DateTimeField(null=True)  # when a link that was mailed to it was first used
    link_key = models.UUIDField(default=uuid.uuid4)  # links are signed with it, so a new one ends them all
    language = models.CharField(max_length=35, blank=True)
    time_zone = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = PrimaryManager["Contact"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.email
