"""The widget works on a site whose nginx lets only signed-in people through."""

import pytest
from playwright.sync_api import expect

from masheev_django.models import Inbox, Session
from tests.support import call
from tests.widget.driver import Chat, html

from .test_nginx import Nginx

PROXIES = {
    "basic": "auth_basic Staff; auth_basic_user_file passwords;",
    # As oauth2-proxy can, this one also tells the site who came.
    "cookie": """if ($cookie_proxy != open-sesame) { return 302 https://$http_host/sign-in; }
        proxy_set_header Authorization "Bearer the-proxy's-own";""",
}


@pytest.mark.parametrize("proxy", PROXIES)
def test_the_widget_chats_by_socket_and_by_polling(serve, start, model, new_page, tmp_path, proxy):
    site = serve(
        base="tests.hosts.cookie_basket.settings", SECURE_PROXY_SSL_HEADER=("HTTP_X_FORWARDED_PROTO", "https")
    )
    (tmp_path / "passwords").write_text("staff:{PLAIN}open-sesame\n")
    [nginx] = start(Nginx(tmp_path, [site, site], PROXIES[proxy]))
    address = site.page(html()).replace(site.url, nginx.url)

    for polling in (False, True):
        page = new_page(ignore_https_errors=True)
        received = []
        page.on(
            "websocket", lambda socket, seen=received: socket.on("framereceived", lambda f: seen.append(f))
        )
        if polling:
            page.add_init_script("delete window.WebSocket")
        if proxy == "basic":  # once, as when it is typed. Playwright's own option would answer every prompt.
            page.goto(address.replace("://", "://staff:open-sesame@"))
        else:
            page.context.add_cookies([{"name": "proxy", "value": "open-sesame", "url": nginx.url}])
        page.goto(address)
        model.script(call("add", item="pears"), "Added.")
        chat = Chat(page).open().ask("Pears", "Added.")
        assert "pears" in page.evaluate("fetch('/basket/').then(response => response.text())")
        assert bool(received) != polling

        # A browser forgets its Basic password if a request that carried it is answered with a 401.
        Session.objects.update(ended=True)
        if not polling:  # a socket finds out only when it is used
            chat.say("Hello")
        expect(chat.questions).to_have_count(0)
        chat.ask("Hello again")
        Inbox.objects.update(sign_in_required=True)
        page.reload()
        expect(chat.root.get_by_text("Please sign in").first).to_be_attached()
        Inbox.objects.update(sign_in_required=False)
        assert page.reload().status == 200
