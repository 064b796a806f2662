"""The help pages and their sitemap. They are ordinary pages, which the assistant reads as a visitor would."""

from django.contrib.sitemaps import Sitemap
from django.http import Http404
from django.shortcuts import render
from django.urls import reverse

from .assistant_tools import STAFF_APPROVE_ABOVE
from .cart import MOST

PAGES = {
    "shipping": "Shipping",
    "returns": "Returns and refunds",
    "ordering": "Ordering and payment",
    "care": "Product care",
    "warranty": "Warranty",
    "contact": "Contact us",
}


def page(request, slug):
    if slug not in PAGES:
        raise Http404
    limits = {"staff_approve_above": STAFF_APPROVE_ABOVE, "most_in_cart": MOST}
    return render(
        request, "shop/help.html", {"title": PAGES[slug], "text": f"shop/help/{slug}.html"} | limits
    )


def context_processor(request):
    return {"help_pages": PAGES}


class HelpSitemap(Sitemap):
    def items(self):
        return list(PAGES)

    def location(self, slug):
        return reverse("help", args=[slug])
