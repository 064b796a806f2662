import django_filters
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import filters, generics, pagination, permissions, serializers, viewsets
from rest_framework.authentication import BasicAuthentication, SessionAuthentication
from rest_framework.decorators import action, api_view
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework_simplejwt.authentication import JWTAuthentication

from .models import Order


class OrderSerializer(serializers.ModelSerializer):
    owner = serializers.HiddenField(default=serializers.CurrentUserDefault())

    class Meta:
        model = Order
        fields = ["id", "owner", "title", "note", "status", "total", "due"]


class Line(serializers.Serializer):
    sku = serializers.CharField()
    quantity = serializers.IntegerField(min_value=1, default=1)


class Refund(serializers.Serializer):
    amount = serializers.DecimalField(8, 2)
    lines = Line(many=True, required=False)


class OrderFilter(django_filters.FilterSet):
    total = django_filters.RangeFilter()
    ids = django_filters.BaseInFilter("id")

    class Meta:
        model = Order
        fields = ["status", "gift", "owner"]


class Pages(pagination.PageNumberPagination):
    page_size = 2
    page_size_query_param = "size"


class Orders(viewsets.ModelViewSet):
    """The customer's orders."""

    serializer_class = OrderSerializer
    permission_classes = [permissions.IsAuthenticated]
    pagination_class = Pages
    filter_backends = [DjangoFilterBackend, filters.SearchFilter, filters.OrderingFilter]
    filterset_class = OrderFilter
    search_fields = ["title"]
    ordering_fields = ["total"]

    def get_queryset(self):
        return Order.objects.filter(owner=self.request.user, tenant=self.request.get_host())

    @action(detail=True, methods=["post"], serializer_class=Refund)
    def refund(self, request, pk):
        """Refund part of an order."""
        self.get_object()
        refund = Refund(data=request.data)
        refund.is_valid(raise_exception=True)
        return Response(refund.data)

    @action(detail=True, methods=["post"])
    def ship(self, request, pk):
        Order.objects.filter(pk=self.get_object().pk).update(status="s")
        return Response(status=204, headers={"HX-Trigger": "shipped, changed"})

    @action(detail=False)
    def export(self, request):
        return Response("every order")


class Plain(generics.ListAPIView):
    queryset = Order.objects.all()
    serializer_class = OrderSerializer
    pagination_class = pagination.LimitOffsetPagination
    filter_backends = [DjangoFilterBackend, filters.OrderingFilter]
    filterset_fields = {"total": ["gte"], "status": ["exact", "in"]}


class Who(APIView):
    authentication_classes = [SessionAuthentication]

    def get(self, request):
        return Response(request.user.get_username())


class WhoByJwt(Who):
    authentication_classes = [JWTAuthentication]


class WhoByBasic(Who):
    authentication_classes = [BasicAuthentication]


class SessionOrScope(permissions.BasePermission):
    def has_permission(self, request, view):
        by_token = isinstance(request.successful_authenticator, JWTAuthentication)
        return request.user.is_authenticated and (not by_token or request.auth.get("scope") == "write")


class Scoped(Who):
    authentication_classes = [SessionAuthentication, JWTAuthentication]
    permission_classes = [SessionOrScope]


@api_view(["POST"])
def echo(request):
    return Response(request.data)
