from playwright.sync_api import expect

from masheev_django.models import Message

from .driver import EMBEDDED, Chat, html

PATHS = {
    "teapots/cast-iron-teapot-2024/1001": "teapots/cast-iron-teapot-2024/1001",
    "de/datenschutzbestimmungen/%E8%8C%B6%E5%A3%B6": "de/datenschutzbestimmungen/%E8%8C%B6%E5%A3%B6",
    "reset/MQ/cf3k2a-0b5d6e1f2a3b4c5d6e7f8091a2b3c4d5": "reset/MQ/*",
    "orders/3f2504e0-4f89-11d3-9a0c-0305e82c3301/view": "orders/*/view",
    "confirm/MQ:1rXyZa:abc/for/someone%40shop.example": "confirm/*/for/*",
    "invite/xQ-vBn_KdLw-Rt": "invite/*",
}


def pages():
    return [message.parts[1:] for message in Message.objects.filter(role="user")]


def test_a_message_carries_its_page_without_the_query_or_anything_like_a_token(server, page):
    url = server.page(html(EMBEDDED))
    page.goto(url)
    chat = Chat(page)
    for number, path in enumerate(PATHS):
        page.evaluate("path => history.replaceState(null, '', path)", f"/{path}?key=secret#secret")
        chat.ask(f"Question {number}")
    assert pages() == [
        [{"type": "page", "url": f"{server.url}/{path}", "title": "Page"}] for path in PATHS.values()
    ]


def test_a_script_adds_to_the_context_and_the_model_reads_it(visit, model):
    script = """Masheev.updateContext({sku: 7, size: "S"}); Masheev.updateContext({size: "L"});
        Masheev.sendMessage("This?");"""
    expect(visit(EMBEDDED, script).root.locator(".actions")).to_be_attached()
    assert pages()[0][0]["context"] == {"sku": 7, "size": "L"}
    assert '"size": "L"' in model.requests[0]["messages"][1]["content"]


def test_nothing_of_the_page_leaves_the_browser_where_the_inbox_has_that_off(visit, inbox, page):
    inbox(page_context=False)
    posted = []
    page.on("request", lambda request: posted.append(request.post_data or ""))
    visit(EMBEDDED, "Masheev.init({pageContext: true}); Masheev.updateContext({sku: 7})").ask("Hello")
    assert "Hello" in str(posted) and "sku" not in str(posted) and "/pages/" not in str(posted)
