"""The assistant at work on the shop's own pages, in Chromium."""

from playwright.sync_api import expect

from tests.support import call
from tests.support.widget import Widget
from tests.widget.forms import fill

from .test_browser import sign_in


def test_a_product_card_leads_to_its_page_where_this_one_is_understood(shop, model, page):
    shop.server.manage("seed", "--origin", shop.url)
    shop.server.manage("masheev_index")
    model.script(call("search_products", query="glass"), "We have two.", "No, wash it by hand [1].")
    page.goto(shop.url)
    chat = Widget(page).open()
    chat.say("anything in glass?")
    expect(chat.answers).to_have_text("We have two.")
    expect(chat.cards).to_contain_text(["Pour-Over Dripper$26.00", "French Press$38.00"])
    expect(chat.cards.locator("img").first).not_to_have_js_property("naturalWidth", 0)

    chat.cards.get_by_role("link", name="French Press").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("French Press")
    chat.say("is this one dishwasher safe?")
    expect(chat.answers.last).to_contain_text("wash it by hand")
    sent = str(model.requests[-1]["messages"])
    assert '"context": {"product": "French Press"}' in sent
    assert "a dishwasher dulls its brass" in sent


def test_one_message_opens_the_address_form_and_fills_it_for_the_customer_to_save(shop, model, page):
    address = {"Name": "Ana Reis", "Street": "5 Quay Street", "Postcode": "4050", "City": "Porto"}
    model.script(call("open_page", url="/address/"), fill(address), "Please check it and save.")
    sign_in(page, shop, "customer")
    chat = Widget(page).open()
    chat.say("I have moved")
    page.wait_for_url("**/address/")
    chat.button("Approve").click()
    expect(chat.answers).to_have_text("Please check it and save.")
    expect(page.locator("main")).to_contain_text("You have not given one yet.")
    page.get_by_role("button", name="Save address").click()
    expect(page.locator("main")).to_contain_text("We deliver to Ana Reis, 5 Quay Street, 4050 Porto.")
