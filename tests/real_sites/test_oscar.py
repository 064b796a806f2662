"""django-oscar and django-oscar-api, with the glue that the docs show."""

from functools import partial

import pytest
from playwright.sync_api import expect

from tests.docs.pages import blocks
from tests.support import call

from .site import press, send_json

pytestmark = [pytest.mark.venv, pytest.mark.timeout(600)]

[GLUE] = [block for block in blocks("docs/views-as-tools.md") if "basket:add" in block]
API_GLUE = """
view_tool("api-basket-add-product", method="POST", name="add_by_api")
view_tool("basket:add", method="POST", name="add_variant", description="Add a product's variant.")
"""
SETTINGS = """
import oscar
from oscar.defaults import *

INSTALLED_APPS = [*oscar.INSTALLED_APPS, "sorl.thumbnail", "rest_framework", "oscarapi"]
SITE_ID, LANGUAGE_CODE = 1, "en-gb"
MIDDLEWARE += ["oscar.apps.basket.middleware.BasketMiddleware"]
AUTHENTICATION_BACKENDS = ["oscar.apps.customer.auth_backends.EmailBackend"]
TEMPLATES[0]["OPTIONS"]["context_processors"] += [
    "oscar.apps.search.context_processors.search_form",
    "oscar.apps.checkout.context_processors.checkout",
    "oscar.apps.communication.notifications.context_processors.notifications",
    "oscar.core.context_processors.metadata",
]
HAYSTACK_CONNECTIONS = {
    "default": {"ENGINE": "haystack.backends.whoosh_backend.WhooshEngine", "PATH": str(BASE_DIR / "index")}
}
LOGIN_URL = "/accounts/login/"
MEDIA_ROOT, MEDIA_URL = BASE_DIR / "media", "/media/"
"""
URLS = """
from django.apps import apps
urlpatterns += [
    path("i18n/", include("django.conf.urls.i18n")),
    path("api/", include("oscarapi.urls")),
    path("", include(apps.get_app_config("oscar").urls[0])),
]
"""
ROWS = """
from decimal import Decimal
from django.contrib.auth.models import User
from oscar.apps.address.models import Country
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.test.factories import create_product

for name in ("Clothes > Shirts", "Clothes > Hats", "Kitchen"):
    create_from_breadcrumbs(name)
stocked = {"product_class": "Goods", "price": Decimal("20.00"), "num_in_stock": 9}
shirt = create_product(title="Linen shirt", product_class="Goods", structure="parent")
for size in ("Small", "Large"):
    create_product(title=size, parent=shirt, **stocked)
create_product(title="Tin mug", **stocked)
for code, name in (("GB", "United Kingdom"), ("IE", "Ireland")):
    Country.objects.create(iso_3166_1_a2=code, printable_name=name, name=name, is_shipping_country=True)
User.objects.create_user("ada", "ada@example.com", "password").addresses.create(
    first_name="Ada", last_name="Byron", line1="1 High Street", line4="Leeds", postcode="LS1 4AP",
    country_id="GB", phone_number="+441134960000", notes="Ring twice.\\nThen wait.",
)
call_command("rebuild_index", interactive=False)
"""


def test_a_guest_and_then_a_customer_shop_by_chat(site):
    site.create(SETTINGS, URLS)
    site.install(GLUE + API_GLUE, ROWS, ("oscar/base.html", "extrascripts"))

    hand, chat = site.browser("/catalogue/"), site.browser("/catalogue/")
    fill_a_basket(site, hand, chat)
    assert "add_item" in site.model.offered
    assert not {"list_addresses", "edit_address", "delete_address"} & set(site.model.offered)

    hand, chat = sign_in(site), sign_in(site)
    fill_a_basket(site, hand, chat)
    edit_and_delete_an_address(site, hand, chat)
    mug = {"url": f"{site.url}/api/products/4/", "quantity": 2}
    by_hand = partial(send_json, hand, "POST", "/api/basket/add-product/", mug)
    site.both_ways(by_hand, chat, call("add_by_api", **mug))

    hand.goto("/catalogue/linen-shirt_1/")
    hand.get_by_role("link", name="Small").click()
    hand.wait_for_load_state()
    # Or Oscar would lead back to the product's page, and count one more view of it.
    hand.evaluate("document.head.insertAdjacentHTML('beforeend', '<meta name=referrer content=origin>')")
    add_a_small_shirt = partial(press, hand, "Add to basket")
    # The stock templates never show `child_id`, but the view takes it in a plain POST.
    site.both_ways(add_a_small_shirt, chat, call("add_variant", pk=1, child_id=2, quantity=1))


def sign_in(site):
    page = site.browser("/accounts/login/?next=/catalogue/")
    page.fill("[name=login-username]", "ada@example.com")
    page.fill("[name=login-password]", "password")
    press(page, "Log In")
    return page


def fill_a_basket(site, hand, chat):
    found = site.ask(chat, call("search", q="linen"))
    assert "Linen shirt (/catalogue/linen-shirt_1/)" in found
    assert "Tin mug" not in found
    assert "/accounts/" not in found  # which the navigation links to
    shirt = {"product_slug": "linen-shirt", "pk": 1}
    assert "Large (/catalogue/large_3/)" in site.ask(chat, call("show_product", **shirt))
    refused = site.ask(chat, call("add_item", **shirt))
    assert refused.startswith("Error: The site did not show the form")
    assert "/catalogue/large_3/" in refused

    def add_a_large_shirt():
        hand.goto("/catalogue/large_3/")
        press(hand, "Add to basket")

    result, card = site.both_ways(add_a_large_shirt, chat, call("add_item", product_slug="large", pk=3))
    assert card == "Add item: Large"
    assert result["messages"][0] == "Large has been added to your basket."
    assert "<" not in str(result)

    [(line,)] = site.query("SELECT max(id) FROM basket_line")
    assert f"[row {line}, quantity: 1]" in site.ask(chat, call("show_basket"))

    def ask_for_three():
        hand.goto("/basket/")
        hand.fill("[name=form-0-quantity]", "3")
        with hand.expect_response("**/basket/"):
            hand.get_by_role("button", name="Update").click()

    result, card = site.both_ways(
        ask_for_three, chat, call("change_basket", rows=[{"row": line, "quantity": 3}])
    )
    assert card == "Change basket. Large, Quantity: “1” → “3”"
    assert f"[row {line}, quantity: 3]" in result["response"]
    refused, _ = site.ask(chat, call("change_basket", rows=[{"row": line, "quantity": 50}]), approve=True)
    assert refused.startswith("Error: The form was not accepted.")

    chat.goto("/basket/")
    expect(chat.locator("[name=form-0-quantity]")).to_have_value("3")


def edit_and_delete_an_address(site, hand, chat):
    assert "/accounts/addresses/1/" in site.ask(chat, call("list_addresses"))
    assert "IE (Ireland)" in site.ask(chat, call("edit_address", pk=1, country="Ireland"))

    def move_to_york():
        hand.goto("/accounts/addresses/1/")
        hand.get_by_label("City").fill("York")
        press(hand, "Save")

    result, card = site.both_ways(move_to_york, chat, call("edit_address", pk=1, line4="York"))
    assert (
        card
        == "Edit address: Ada Byron, 1 High Street, Leeds, LS1 4AP, United Kingdom. City: “Leeds” → “York”"
    )
    assert result["redirected_to"] == "/accounts/addresses/"

    def delete():
        hand.goto("/accounts/addresses/1/delete/")
        press(hand, "Delete")

    _, card = site.both_ways(delete, chat, call("delete_address", pk=1))
    assert card == "Delete address: Ada Byron, 1 High Street, York, LS1 4AP, United Kingdom"
