from decimal import Decimal

from django.conf import settings
from django.db import models, transaction
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone


class RefundRefused(Exception):
    pass


class Product(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    description = models.CharField(max_length=200)
    keywords = models.CharField(max_length=200, blank=True, help_text="Other words that people search for.")
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        ordering = ["pk"]

    def __str__(self):
        return self.name

    def get_absolute_url(self):
        return reverse("product", args=[self.slug])

    @property
    def picture(self):
        return f"shop/art/{self.slug}.svg"


class Address(models.Model):
    customer = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE)
    name = models.CharField(max_length=100)
    street = models.CharField(max_length=200)
    postcode = models.CharField(max_length=20)
    city = models.CharField(max_length=100)

    def __str__(self):
        return f"{self.name}, {self.street}, {self.postcode} {self.city}"


class Order(models.Model):
    class Status(models.TextChoices):
        PROCESSING = "processing"
        SHIPPED = "shipped"
        DELIVERED = "delivered"

    customer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="orders")
    placed_on = models.DateField(default=timezone.localdate)
    status = models.CharField(max_length=10, choices=Status, default=Status.PROCESSING)
    paid = models.DecimalField(max_digits=10, decimal_places=2)
    refunded = models.DecimalField(max_digits=10, decimal_places=2, default=Decimal(0))

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(condition=Q(refunded__lte=F("paid")), name="refunds_within_payment")
        ]

    def __str__(self):
        return f"Order {self.pk}"

    @classmethod
    @transaction.atomic
    def place(cls, lines, **fields):
        """Makes an order out of unsaved `Line`s."""
        order = cls.objects.create(paid=sum(line.total for line in lines), **fields)
        order.lines.add(*lines, bulk=False)
        return order

    def refundable(self, amount=None):
        """Checks an amount against what is left to refund. No amount means all of that."""
        left = self.paid - self.refunded
        if not left:
            raise RefundRefused(f"{self} has already been refunded in full.")
        if amount is not None and not (0 < amount <= left and amount == round(amount, 2)):
            raise RefundRefused(f"A refund on order {self.pk} must be between $0.01 and ${left}.")
        return left if amount is None else round(amount, 2)

    @transaction.atomic
    def refund(self, amount, reference):
        """Refunds once for each reference. A real shop hands it to its payment service as well."""
        self.refresh_from_db(from_queryset=Order.objects.select_for_update())
        refund, created = self.refunds.get_or_create(
            reference=reference, defaults={"amount": lambda: self.refundable(amount)}
        )
        if created:
            self.refunded += refund.amount
            self.save(update_fields=["refunded"])
        return refund


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveSmallIntegerField()
    price = models.DecimalField(max_digits=8, decimal_places=2)

    def __str__(self):
        return f"{self.quantity} x {self.product}"

    @property
    def total(self):
        return self.quantity * self.price


class Refund(models.Model):
    order = models.ForeignKey(Order, models.PROTECT, related_name="refunds")
    amount = models.DecimalField(max_digits=10, decimal_places=2)
    reference = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self):
        return f"${self.amount} on order {self.order_id}"
