from django.contrib.auth.decorators import login_required
from django.http import JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from .cart import Cart
from .forms import AddressForm, AddToCart
from .models import Address, Order, Product
from .search import search


def catalogue(request):
    query = request.GET.get("q", "").strip()
    cart = Cart(request.session)
    products = [(product, cart.quantity(product)) for product in search(query)]
    return render(request, "shop/catalogue.html", {"query": query, "products": products})


def product(request, slug):
    shown = get_object_or_404(Product, slug=slug)
    quantity = Cart(request.session).quantity(shown)
    return render(request, "shop/product.html", {"product": shown, "quantity": quantity})


def cart(request):
    return render(request, "shop/cart.html")


@require_POST
def add_to_cart(request):
    """Serves the page's buttons and the assistant's client tool alike."""
    form = AddToCart(request.POST, Cart(request.session))
    if not form.is_valid():
        problems = [problem for field in form.errors.values() for problem in field]
        return JsonResponse({"error": " ".join(problems)}, status=400)
    product, quantity = form.save()
    return JsonResponse({"added": product.name, "quantity": quantity, "cart_total": f"${form.cart.total}"})


@require_POST
def remove_from_cart(request, slug):
    Cart(request.session).set(get_object_or_404(Product, slug=slug), 0)
    return redirect("cart")


@login_required
@require_POST
def checkout(request):
    cart = Cart(request.session)
    if not cart.lines:
        return redirect("cart")
    Order.place(cart.lines, customer=request.user)
    cart.clear()
    return redirect("orders")


@login_required
def orders(request):
    own = request.user.orders.prefetch_related("lines__product")
    return render(request, "shop/orders.html", {"orders": own})


@login_required
def address(request):
    """An ordinary form, which the assistant can fill in but only the customer can send."""
    saved = Address.objects.filter(customer=request.user).first()
    current = saved and str(saved)
    form = AddressForm(request.POST or None, instance=saved or Address(customer=request.user))
    if form.is_valid():
        form.save()
        return redirect("address")
    return render(request, "shop/address.html", {"form": form, "current": current})
