from django.db import models

from .base import PrimaryManager


class CookieJar(models.Model):
    """The cookies of one browser, or of one session that has none, for view tools."""

    key = models.CharField(max_length=64, primary_key=True)
    session = models.ForeignKey("Session", models.CASCADE, related_name="+")  # the last to change it
    encrypted = models.TextField(blank=True)  # a `tools.Jar`

    objects = PrimaryManager["CookieJar"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key
