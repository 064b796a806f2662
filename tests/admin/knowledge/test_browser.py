from playwright.sync_api import expect

from masheev_django.models import Article, PageSource, Turn
from tests.support import wait_until
from tests.support.widget import Widget

from .. import custom_site
from ..test_browser import follow, press
from ..test_browser import write as send


def choose_audience(page):
    page.get_by_label("Anyone").check()
    page.get_by_label("Only tenant = north").check()


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_an_operator_teaches_an_inbox_under_a_strict_policy(
    serve, settings, new_page, staff, model, help_pages
):
    site = serve(
        ROOT_URLCONF=custom_site.__name__,
        MIDDLEWARE=[f"{custom_site.__name__}.strict_policy", *settings.MIDDLEWARE],
        DATABASES={"default": {"ATOMIC_REQUESTS": True}},
        MASHEEV={"CONTEXT": f"{custom_site.__name__}.north"},
    )
    shop = new_page()
    shop.goto(site.page("{% load masheev %}<!doctype html><body>{% masheev_widget %}</body>"))
    model.script("I do not know.")
    widget = Widget(shop).open()
    widget.say("Is there parking?")
    wait_until(Turn.objects.filter(status="done").exists)

    page, breaches = new_page(), []
    page.on("console", lambda line: "Content Security Policy" in line.text and breaches.append(line.text))
    rights = ("change_inbox", "view_conversation", "add_article", "change_article", "add_pagesource")
    page.goto(site.login_url(staff(*rights).user))
    page.goto(f"{site.url}/desk/masheev/inbox/")
    follow(page, "Knowledge")
    knowledge = page.url

    follow(page, "Write the answer")
    expect(page.get_by_label("Title")).to_have_value("Is there parking?")
    page.get_by_label("Text").fill("Behind the shop, for free.")
    choose_audience(page)
    press(page, "Save")
    expect(page.locator("#unanswered")).to_contain_text("There are none.")

    follow(page, "Upload files")
    page.get_by_label("Files").set_input_files([file(f"{number}.md", b"x") for number in range(101)])
    assert "at most 100 files" in page.get_by_label("Files").evaluate("input => input.validationMessage")
    page.get_by_label("Files").set_input_files([file("wrap.md", b"We gift wrap."), file("bad.pdf", b"x")])
    page.get_by_label("Anyone").check()
    typed = page.get_by_role("textbox", name="Another tenant")
    expect(typed).to_be_hidden()
    page.get_by_role("radio", name="Another tenant").check()
    # The browser refuses these itself, and so keeps the chosen files.
    for mistake in ("", "tenant ="):
        typed.fill(mistake)
        assert not typed.evaluate("input => input.checkValidity()")
    typed.fill("south")
    press(page, "Upload")
    expect(page.locator(".errorlist")).to_contain_text("bad.pdf")
    assert Article.objects.get(text__contains="wrap").tenant == {"tenant": "south"}

    page.goto(knowledge)
    follow(page, "Add the site's pages")
    page.get_by_label("The pages under a path").check()
    page.get_by_label("Path:").fill("/pages/help/")
    press(page, "Preview the pages")
    expect(page.get_by_text("Opening hours").first).to_be_in_viewport()
    choose_audience(page)
    press(page, "Save")
    page.get_by_label("Question", exact=True).fill("When do you open?")
    sources = page.locator("#masheev-sources")
    expect(sources.get_by_text("Ready")).to_have_count(2)
    press(page, "Search")
    expect(page.locator("#search")).to_contain_text("We open at nine")

    model.script("Yes, behind the shop [1].")
    follow(page, "Try it")
    send(page, "Message", "Is there parking?")
    expect(page.get_by_text("Behind the shop, for free.")).to_be_visible()

    page.goto(knowledge)
    expect(sources.get_by_role("row")).to_have_count(2)
    PageSource.objects.all().delete()
    expect(sources.get_by_role("row")).to_have_count(1)
    press(page, "Read again now")
    expect(page.get_by_text("will be read again")).to_be_visible()
    assert not breaches
