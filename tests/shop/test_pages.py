"""The assistant at work on the shop's own pages, in Chromium."""

from playwright.sync_api import expect

from tests.support import call
from tests.support.widget import Widget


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
