"""The ten tools. They are methods because django-ai-assistant needs that, and do no work of their own."""

from ..plan import filler

INSTRUCTIONS = "You are the assistant of a shop that sells tea and coffee. Use the tools, and answer briefly."


class Shop:
    def get_order(self, order_id: int) -> dict:
        """Look up one of the customer's orders by its number."""
        return {"id": order_id, "status": "shipped", "total": "36.00", "items": ["Gooseneck kettle"]}

    def list_orders(self, limit: int = 10) -> list:
        """List the customer's latest orders, newest first."""
        return [{"id": 1001, "status": "shipped"}][:limit]

    def export_orders(self, rows: int) -> list:
        """Export the customer's order history, one row for each order."""
        return [{"id": 10_000 + row, "status": "shipped", "note": filler(85)} for row in range(rows)]

    def refund_order(self, order_id: int, reason: str = "") -> dict:
        """Refund an order in full to the card that paid for it."""
        return {"id": order_id, "status": "refunded", "reason": reason}

    def search_products(self, query: str, max_price: float | None = None) -> list:
        """Search the catalogue by words, optionally below a price."""
        return [{"name": query, "price": max_price}]

    def check_stock(self, product: str, store: str = "online") -> dict:
        """Say how many of a product a store has in stock."""
        return {"product": product, "store": store, "stock": 3}

    def track_parcel(self, tracking_code: str) -> dict:
        """Say where a parcel is, by its tracking code."""
        return {"code": tracking_code, "place": "depot"}

    def quote_shipping(self, country: str, postcode: str, express: bool = False) -> dict:
        """Give the price of delivery to an address."""
        return {"to": f"{postcode} {country}", "price": "9.00" if express else "4.00"}

    def check_coupon(self, code: str) -> dict:
        """Say whether a coupon code is valid, and what it takes off."""
        return {"code": code, "percent": 10}

    def open_ticket(self, subject: str, details: str) -> dict:
        """Open a support ticket for a problem that the assistant cannot solve."""
        return {"subject": subject, "characters": len(details)}


TOOL_NAMES = [name for name in vars(Shop) if not name.startswith("_")]
NEEDS_APPROVAL = "refund_order"
