from django.conf import settings
from django.db import models


class Order(models.Model):
    """Its app is not installed; the `store` fixture makes the table."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.DO_NOTHING, db_constraint=False)
    tenant = models.CharField(max_length=50, default="testserver")
    title = models.CharField(max_length=50)
    note = models.TextField(blank=True, help_text="For the courier")
    status = models.CharField(max_length=1, choices=[("o", "Open"), ("s", "Shipped")], default="o")
    total = models.DecimalField(max_digits=8, decimal_places=2, default=0)
    gift = models.BooleanField(default=False)
    due = models.DateTimeField(null=True, blank=True)

    class Meta:
        app_label = "store"
        ordering = ["pk"]

    def __str__(self):
        return self.title
