from rest_framework import authentication, generics, permissions, renderers, serializers

from .models import Order


class OrderSerializer(serializers.ModelSerializer):
    class Meta:
        model = Order
        fields = ["id", "refunded"]


class OrderDetail(generics.RetrieveAPIView):
    authentication_classes = [authentication.SessionAuthentication]
    permission_classes = [permissions.IsAuthenticated]
    renderer_classes = [renderers.JSONRenderer]
    serializer_class = OrderSerializer

    def get_queryset(self):
        return self.request.user.orders.all()
