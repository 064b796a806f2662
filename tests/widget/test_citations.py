from playwright.sync_api import expect

from masheev_django.models import Event
from tests.support import say

from .driver import EMBEDDED, Chat, html

SOURCES = {"https://shop.example/returns/": "Returns", "https://shop.example/shipping/": "<b>Shipping</b> $&"}
LINKS = "all => all.map(a => [a.textContent, a.href, a.target])"


def replace_sources(*sources):
    """A provider gives only whole addresses, so other kinds are put into the stored answer."""
    event = Event.objects.get(frame__message__role="assistant")
    event.frame["message"]["sources"] = [
        {"number": number, "title": title, "url": url} for number, title, url in sources
    ]
    event.save()


def test_a_mark_with_a_source_is_a_link_and_any_other_stays_text(visit, model, page):
    text = (
        "First [1].\n\nBoth [1][2], **listed [1, 2]**, 中文【2】, half [2, 7], none [9].\n\n"
        "`a[1]`, [see [2]](/own/), [2](/two/), https://example.com/a[1] end\n\n"
        "```\nb[1]\n```\n\n[1]: https://other.example/"
    )
    model.script(say(list(text), delay=0.002, sources=SOURCES))
    chat = visit(EMBEDDED).ask(answer="end")
    returns, shipping = ([str(n), url, "_blank"] for n, url in enumerate(SOURCES, 1))
    for _ in ("streamed", "whole"):
        expect(chat.answers.locator("p")).to_have_text(
            [
                "First 1.",
                "Both 12, listed 12, 中文2, half 2[7], none [9].",
                "a[1], see [2], 2, https://example.com/a1 end",
            ]
        )
        cited = chat.answers.locator("[part=citation] a").evaluate_all(LINKS)
        assert cited == [returns, returns, shipping, returns, shipping, shipping, shipping, returns]
        expect(chat.answers.locator("pre")).to_have_text("b[1]")
        expect(chat.answers.get_by_role("link", name="Source 2: <b>Shipping</b> $&")).to_have_count(4)
        listed = chat.root.get_by_role("list", name="Sources").get_by_role("link")
        assert listed.evaluate_all(LINKS) == [[title, url, "_blank"] for url, title in SOURCES.items()]
        page.reload()


def test_a_copy_and_the_announcement_say_what_the_marks_stand_for(visit, model, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    model.script(say("Thirty days [1], and free [1].", sources={"https://shop.example/returns/": "Returns"}))
    chat = visit(EMBEDDED).ask(answer="Thirty")
    expect(chat.announcements).to_have_text("Assistant: Thirty days, and free. Sources: Returns")
    chat.button("Copy").click()
    expect(chat.button("Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "Thirty days [1], and free [1].\n\n[1] Returns https://shop.example/returns/"


def test_a_path_is_the_sites_and_a_source_may_have_no_link(server, page, model, inbox):
    origin = f"http://other.localhost:{server.port}"
    inbox(allowed_origins=[origin])
    script = f"Masheev.init({{url: '{server.url}/masheev', mode: 'embedded'}})"
    head = f'<script src="{server.url}/static/masheev/widget.js"></script>'
    page.goto(server.page(html(None, script, head=head)).replace(server.url, origin))
    model.script("One [1], four [4], five [5].")
    chat = Chat(page).ask(answer="One [1]")
    replace_sources((1, "Help", "/help/#a"), (4, "An article", ""), (5, "A script", "javascript:void 0"))
    page.reload()
    expect(chat.root.get_by_role("listitem")).to_have_text(["1Help", "4An article", "5A script"])
    expect(chat.answers.get_by_role("img", name="Source 4: An article")).to_have_text("4")
    assert chat.log.locator("a").evaluate_all(LINKS) == [
        [text, f"{server.url}/help/#a", "_blank"] for text in ("1", "Help")
    ]
    chat.audit()


def test_sources_run_right_to_left_in_arabic(visit, model):
    model.script(say("ثلاثون يومًا [1].", sources={"https://shop.example/returns/": "Kindle سياسة الإرجاع"}))
    chat = visit(EMBEDDED, language="ar")
    chat.page.evaluate("void Masheev.sendMessage('كم؟')")
    row = chat.root.get_by_role("list", name="المصادر").get_by_role("listitem")
    expect(row.locator("bdi")).to_have_css("direction", "rtl")
    assert row.locator(".cite").bounding_box()["x"] > row.get_by_role("link").bounding_box()["x"]
    expect(chat.answers.get_by_role("link", name="المصدر 1: Kindle سياسة الإرجاع")).to_be_visible()
