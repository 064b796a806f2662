"""An ordinary DRF API, which knows nothing of the assistant."""

from rest_framework import permissions, serializers, viewsets

from .models import Order


class OrderSerializer(serializers.ModelSerializer):
    items = serializers.StringRelatedField(source="lines", many=True)

    class Meta:
        model = Order
        fields = ["id", "status", "placed_on", "items", "paid", "refunded"]


class OrderViewSet(viewsets.ReadOnlyModelViewSet):
    serializer_class = OrderSerializer
    permission_classes = [permissions.IsAuthenticated]
    lookup_url_kwarg = "order_id"
    lookup_value_converter = "int"

    def get_queryset(self):
        return self.request.user.orders.prefetch_related("lines__product")
