from django.contrib import admin

from .models import Line, Order, Product, Refund


class Record(admin.TabularInline):
    def has_add_permission(self, request, obj=None):
        return False

    has_change_permission = has_delete_permission = has_add_permission


class Lines(Record):
    model = Line


class Refunds(Record):
    model = Refund


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin):
    list_display = ["id", "customer", "placed_on", "status", "paid", "refunded"]
    readonly_fields = ["customer", "placed_on", "paid", "refunded"]
    inlines = [Lines, Refunds]

    def has_add_permission(self, request):
        return False


admin.site.register(Product, list_display=["name", "price"])
