from functools import cached_property

from .models import Line, Product

MOST = 99  # of one product


class Cart:
    """Quantities by product, kept in the visitor's session."""

    def __init__(self, session):
        self.session = session
        self.quantities = session.get("cart", {})

    def set(self, product, quantity):
        quantities = self.quantities | {product.slug: quantity}
        self.session["cart"] = self.quantities = {slug: n for slug, n in quantities.items() if n}
        self.__dict__.pop("lines", None)

    def clear(self):
        self.session.pop("cart", None)

    def quantity(self, product):
        return self.quantities.get(product.slug, 0)

    @cached_property
    def lines(self):
        products = Product.objects.filter(slug__in=self.quantities)
        return [Line(product=each, quantity=self.quantity(each), price=each.price) for each in products]

    @property
    def count(self):
        return sum(line.quantity for line in self.lines)

    @property
    def total(self):
        return sum(line.total for line in self.lines)


def context_processor(request):
    return {"cart": Cart(request.session)}
