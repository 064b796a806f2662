from django.db import models


class Entry(models.Model):
    """One run of a tool, so that a test can count runs whichever process made them."""

    tool = models.CharField(max_length=64)
    call_id = models.CharField(max_length=64, blank=True)
    username = models.CharField(max_length=150, blank=True)
    data = models.JSONField(default=dict)

    class Meta:
        ordering = ["pk"]

    def __str__(self):
        return f"{self.tool} {self.data}"


class Release(models.Model):
    """Lets the `slow` tool finish."""

    key = models.CharField(max_length=64, blank=True)

    def __str__(self):
        return self.key


class Page(models.Model):
    """A template that a test wants served."""

    path = models.CharField(max_length=200, unique=True)
    template = models.TextField()
    headers = models.JSONField(default=dict)

    def __str__(self):
        return self.path
