"""A widget that cannot start says why in the console, even if the page handles its errors."""

import pytest

from .driver import html, inline


def says(page, words):
    return page.expect_console_message(lambda message: "Masheev: " in message.text and words in message.text)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 404, "body": "<h1>No such page</h1>"}, "unexpected 404 answer. Something other than"),
        ({"status": 200, "body": "<h1>A single-page app</h1>"}, "manage.py check"),
        ({"status": 403, "body": "Forbidden"}, "A proxy or a middleware"),
        ({"status": 502, "body": "Bad gateway"}, "the server's log"),
        ({"status": 302, "headers": {"Location": "/admin/login/?next=x"}}, "/admin/login/. Something"),
    ],
)
def test_something_else_answers(visit, page, answer, words):
    page.route("**/api/inboxes/**", lambda route: route.fulfill(**answer))
    with says(page, words):
        visit(script="Masheev.on('error', () => {})")


def test_the_inbox_is_off(visit, page, inbox):
    inbox(enabled=False)
    with says(page, '"default" is switched off'):
        visit()


def test_the_origin_is_not_allowed(server, page):
    script = f"Masheev.init({{url: '{server.url}/masheev/'}})"
    address = server.page(
        html(None, before='<script src="/static/masheev/widget.js"></script>' + inline(script))
    )
    with says(page, f"Is http://other.localhost:{server.port} among the inbox's allowed origins?"):
        page.goto(address.replace("127.0.0.1", "other.localhost"))
