import pytest
from playwright.sync_api import expect

from tests.support import call
from tests.support.widget import Widget


@pytest.mark.parametrize("wsgi", [False, True], ids=["asgi", "wsgi"])
def test_visitors_share_a_cached_page_but_not_a_cart(serve, model, new_page, wsgi):
    site = serve(base="tests.hosts.cached_cart.settings", wsgi=wsgi)
    pages = {"apples": new_page(), "pears": new_page()}
    served = set()

    for item, page in pages.items():
        model.script(call("add_item", item=item), call("show_cart"), f"You have {item}.")
        response = page.goto(site.url)
        served.add(response.text())
        assert "set-cookie" not in response.all_headers()
        expect(page.locator("#cart")).to_have_text("Empty")

        chat = Widget(page).open()
        chat.say(f"{item} please")

        expect(page.locator("#cart")).to_have_text(item)
        expect(chat.answers.last).to_have_text(f"You have {item}.")
        assert [each for each in pages if each in str(model.requests[-1])] == [item]
        assert item in model.results[1]
        assert "Sell groceries." in str(model.requests[-1])

    assert len(served) == 1  # its title holds the time of rendering
    for item, page in pages.items():
        page.reload()
        expect(page.locator("#cart")).to_have_text(item)
        expect(Widget(page).answers.last).to_have_text(f"You have {item}.")
