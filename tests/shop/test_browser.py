"""A customer's errands, in Chromium."""

from playwright.sync_api import expect

from tests.attachments.samples import photo
from tests.support import Gate, Reply, call, say
from tests.support.widget import Widget


def sign_in(page, shop, username, then="/orders/"):
    page.goto(f"{shop.url}/login/?next={then}")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill("demo")
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(shop.url + then)


def test_two_additions_in_one_reply_are_both_kept(shop, model, page):
    both = [each for name in ("mugs", "teapot") for each in call("add_to_cart", product=name).calls]
    model.script(Reply(calls=both), "Both are in your cart.")
    page.goto(shop.url)
    chat = Widget(page).open()
    chat.say("a mug and a teapot")
    expect(chat.answers.last).to_have_text("Both are in your cart.")
    page.reload()
    expect(page.locator("#cart")).to_contain_text("Cart 2 ")


def test_a_visitor_finds_a_product_and_sees_the_cart_change(shop, model, page):
    model.script(call("search_products", query="mugs"), "The Stoneware Mug is $18.")
    model.script(call("add_to_cart", product="stoneware mugs", quantity=2), "Two are in your cart.")
    page.goto(shop.url)
    chat = Widget(page).open()

    chat.say("got any mugs?")
    expect(chat.answers.last).to_have_text("The Stoneware Mug is $18.")
    assert "$18.00" in model.results[0]
    chat.say("I'll take two")

    expect(page.locator("#cart")).to_have_text("Cart 2 $36.00")
    expect(chat.cards.last).to_contain_text("Added to your cart")
    expect(chat.answers.last).to_have_text("Two are in your cart.")
    page.reload()
    expect(chat.cards.last).to_contain_text("Added to your cart")
    expect(page.locator("#cart")).to_have_text("Cart 2 $36.00")


def test_the_model_hears_why_nothing_was_added(shop, model, page):
    model.script(call("add_to_cart", product="bicycle"), "We have none.")
    page.goto(shop.url)
    chat = Widget(page).open()

    chat.say("add a bicycle")

    expect(chat.answers.last).to_have_text("We have none.")
    assert "does not sell" in model.results[0]
    expect(page.locator("#cart")).to_have_text("Cart 0")


def test_a_refund_survives_a_reload_and_happens_once(shop, model, page):
    model.script(call("refund_order", order_id=1001), "Refunded.")
    sign_in(page, shop, "customer")
    chat = Widget(page).open()

    chat.say("my mugs came broken, order 1001")
    expect(chat.approvals).to_contain_text("Refund $36.00 on order 1001?")
    page.reload()
    assert shop.refunds() == []
    chat.button("Approve").dblclick()

    expect(page.locator("#order-1001")).to_contain_text("Refunded $36.00")
    page.reload()
    expect(chat.answers.last).to_have_text("Refunded.")
    expect(chat.button("Approve")).to_have_count(0)
    assert shop.refunds() == [(1001, 36)]


def test_support_approves_a_large_refund_in_the_admin(shop, model, page, new_page):
    model.script(call("refund_order", order_id=1002), "Our staff agreed.")
    sign_in(page, shop, "customer")
    chat = Widget(page).open()
    chat.say("refund order 1002")
    expect(chat.approvals).to_be_visible()
    expect(chat.button("Approve")).to_have_count(0)
    assert shop.refunds() == []

    admin = new_page()
    sign_in(admin, shop, "support", then="/admin/masheev/approval/")
    admin.get_by_role("link", name="Refund $143.00 on order 1002?").click()
    admin.get_by_role("button", name="Approve").click()

    expect(chat.answers.last).to_have_text("Our staff agreed.")
    expect(page.locator("#order-1002")).to_contain_text("Refunded $143.00")
    assert shop.refunds() == [(1002, 143)]


def test_staff_see_the_customers_photo_beside_the_refund_request(shop, model, page, new_page):
    model.script("Hello.", call("refund_order", order_id=1002, photo="kettle.jpg"), "Our staff agreed.")
    sign_in(page, shop, "customer")
    chat = Widget(page).open()
    chat.say("Hello")
    expect(chat.answers).to_have_text("Hello.")
    assert "photo" not in str(model.requests[0]["tools"])
    with page.expect_file_chooser() as chooser:
        chat.button("Attach a file").click()
    chooser.value.set_files(
        {"name": "kettle.jpg", "mimeType": "image/jpeg", "buffer": photo(size=(800, 600))}
    )
    chat.say("The kettle came dented. Refund order 1002")
    expect(chat.approvals).to_be_visible()

    admin = new_page()
    sign_in(admin, shop, "support", then="/admin/masheev/approval/")
    admin.get_by_role("link", name="Refund $143.00 on order 1002?").click()
    expect(admin.locator("#masheev-request img")).to_have_js_property("naturalWidth", 800)
    admin.get_by_role("button", name="Approve").click()
    expect(chat.cards).to_contain_text("kettle.jpg")


def test_a_reload_in_mid_answer_loses_nothing(shop, model, page):
    gate = Gate(after=2)
    model.script(say("Shipping is free on every order.", gate=gate))
    page.goto(shop.url)
    chat = Widget(page).open()
    chat.say("what does shipping cost?")
    expect(chat.answers.last).to_have_text("Shipping is")

    page.reload()
    expect(chat.answers.last).to_have_text("Shipping is")
    gate.release()

    expect(chat.answers.last).to_have_text("Shipping is free on every order.")
    expect(chat.root.get_by_text("what does shipping cost?")).to_have_count(1)
    assert len(model.requests) == 1


def test_a_cart_and_its_conversation_follow_the_visitor_to_checkout(shop, model, page):
    model.script(call("add_to_cart", product="green tea"), "Added.")
    page.goto(f"{shop.url}/cart/")
    chat = Widget(page).open()
    chat.say("some green tea please")
    expect(chat.answers.last).to_have_text("Added.")
    expect(page.locator("main")).to_contain_text("Green Tea")

    sign_in(page, shop, "customer", then="/cart/")
    expect(chat.answers.last).to_have_text("Added.")
    chat.button("Close chat").first.click()
    page.get_by_role("button", name="Place order").click()

    expect(page.locator("#order-1004")).to_contain_text("$12.00")
    expect(page.locator("#cart")).to_have_text("Cart 0")


def test_a_page_still_works_after_a_sign_in_in_another_tab(shop, model, page):
    model.script(call("add_to_cart", product="green tea"), "Added.")
    page.goto(f"{shop.url}/login/")
    catalogue = page.context.new_page()
    catalogue.goto(shop.url)
    sign_in(page.context.new_page(), shop, "customer")

    catalogue.get_by_role("button", name="Add to cart: Stoneware Mug").click()
    expect(catalogue.locator("#cart")).to_have_text("Cart 1 $18.00")
    chat = Widget(catalogue).open()
    chat.say("some green tea please")
    chat.cards.get_by_role("link", name="View cart").click()
    expect(catalogue.locator("main")).to_contain_text("Green Tea")
    page.get_by_label("Username").fill("customer")
    page.get_by_label("Password").fill("demo")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_the_shops_script_leaves_the_choice_of_inbox_to_the_tag(shop, page):
    def name_another_inbox(route):
        route.fulfill(response=(response := route.fetch()), body=response.text().replace("default", "second"))

    page.route(f"{shop.url}/", name_another_inbox)
    with page.expect_request("**/api/inboxes/**") as asked:
        page.goto(shop.url)
    assert asked.value.url.endswith("/second/")
