"""What the assistant can do on the server. Its one client tool is in static/shop/shop.js."""

from decimal import Decimal

from django.templatetags.static import static

from masheev_django import Attachment, Card, ToolContext, ToolError, ToolResult, tool, view_tool

from .models import Order, RefundRefused
from .search import search

STAFF_APPROVE_ABOVE = Decimal(100)


def product_card(product):
    return Card(
        title=product.name,
        subtitle=f"${product.price}",
        url=product.get_absolute_url(),
        image=static(product.picture),
        actions=[{"label": "Add to cart", "value": f"Add one {product.name} to my cart"}],
    )


@tool(public=True, read_only=True)
def search_products(query: str, max_price: Decimal | None = None) -> ToolResult | str:
    """Find what the shop sells, with prices and details.

    Args:
        query: What to look for. Empty for everything.
        max_price: The highest price, if the customer gave one.
    """
    found = [product for product in search(query) if max_price is None or product.price <= max_price]
    products = [{"name": p.name, "price": f"${p.price}", "about": p.description} for p in found]
    if not products:
        return "The shop has no such product."
    return ToolResult(data=products, cards=[product_card(product) for product in found])


@tool(read_only=True)
def list_orders(ctx: ToolContext) -> list[dict] | str:
    """List the customer's past orders and purchases. Only for when no order number is known."""
    orders = [
        {"order_id": o.pk, "status": o.status, "paid": f"${o.paid}"} for o in ctx.user.orders.all()[:20]
    ]
    return orders or "The customer has no orders."


# The API's own permissions and queryset decide what this can see.
view_tool(
    "order-detail",
    name="get_order",
    description="Look up an order by its number: where it is, what was in it, and whether it was refunded.",
)


def plan_refund(ctx, order_id, amount):
    try:
        order = ctx.user.orders.get(pk=order_id)
        return order, order.refundable(amount)
    except Order.DoesNotExist:
        raise ToolError(f"The customer has no order {order_id}.") from None
    except RefundRefused as error:
        raise ToolError(str(error)) from None


def refund_approver(ctx, order_id, amount=None):
    """Counts earlier refunds too, so that several small ones cannot slip past the staff."""
    order, amount = plan_refund(ctx, order_id, amount)
    return "staff" if order.refunded + amount > STAFF_APPROVE_ABOVE else True


def refund_question(ctx, order_id, amount=None):
    order, amount = plan_refund(ctx, order_id, amount)
    return f"Refund ${amount} on order {order.pk}?"


@tool(needs_approval=refund_approver, confirm=refund_question)
def refund_order(
    ctx: ToolContext, order_id: int, amount: Decimal | None = None, photo: Attachment | None = None
) -> ToolResult:
    """Give the customer money back for an order, when they ask for that.

    Args:
        order_id: The order's number.
        amount: Only for a partial refund.
    """
    order, amount = plan_refund(ctx, order_id, amount)
    order.refund(amount, reference=ctx.call_id)
    # Staff see the photo beside the request. The model is offered it only once a file has been sent.
    fields = {"Amount": f"${amount}"} | ({"Photo": photo.name} if photo else {})
    return ToolResult(
        data={"order_id": order.pk, "refunded": f"${amount}"},
        card=Card(title="Refund issued", subtitle=str(order), fields=fields),
        events={"shop:changed": {}},
    )
