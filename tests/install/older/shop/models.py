from uuid import uuid4

from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models


class Member(AbstractBaseUser, PermissionsMixin):
    """It has no username, and no `is_staff` or `is_active` column."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    email = models.EmailField(unique=True)

    objects = BaseUserManager()

    USERNAME_FIELD = "email"


class Order(models.Model):
    customer = models.ForeignKey(Member, models.CASCADE, related_name="orders")
    refunded = models.DecimalField(max_digits=8, decimal_places=2, default=0)

    def __str__(self):
        return f"Order {self.pk}"

    def refund(self, amount):
        self.refunded += amount
        self.save()
