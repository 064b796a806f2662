import pytest
from playwright.sync_api import expect

from masheev_django.models import ApiKey, Approval, Inbox, InboxTool
from tests.site.models import Entry
from tests.support import Gate, call, say, wait_until
from tests.support.widget import Widget

from .browsing import click, follow, press, write
from .pages import save_inbox, url


@pytest.fixture
def desk(sign_in):
    return sign_in("lead", color_scheme="dark")


def test_an_operator_runs_the_assistant_beside_a_visitor(site, desk, new_page, model, user):
    shop = new_page()
    shop.goto(site.login_url(user))
    shop.goto(site.page("{% load masheev %}<!doctype html><body>{% masheev_widget %}</body>"))
    widget = Widget(shop).open()
    model.script("Hello.")
    widget.say("Hi")
    expect(widget.answers.last).to_contain_text("Hello.")
    assert "echo" in model.offered

    follow(desk, "Inboxes")
    follow(desk, "default")
    desk.get_by_label("echo: switch").uncheck()
    desk.get_by_label("refund: added approval").select_option("staff")
    desk.get_by_label("Visitors may ask for a person").check()
    press(desk, "Save")

    model.script(call("echo", text="x"), "I cannot echo.")
    widget.say("Echo x")
    expect(widget.answers.last).to_contain_text("I cannot echo.")
    assert "echo" not in model.offered

    model.script(call("refund", order_id=7, amount="20"), "Refunded.")
    widget.say("Refund order 7")
    widget.button("Approve").click()
    wait_until(Approval.objects.filter(approver="staff").exists)
    assert not Entry.objects.exists()
    follow(desk, "Approvals")
    follow(desk, "Refund 20 on order 7?")
    expect(desk.get_by_label("Transcript")).to_contain_text("Refund order 7")
    press(desk, "Approve")
    expect(widget.answers.last).to_contain_text("Refunded.")
    assert [entry.tool for entry in Entry.objects.all()] == ["refund"]

    follow(desk, "Conversations")
    follow(desk, "Hi")
    model.script(call("ask_for_a_person"), "Someone will reply.")
    widget.say("A person, please")
    expect(desk.get_by_text("Waiting for a person")).to_be_visible()
    expect(widget.answers.last).to_contain_text("Someone will reply.")
    asked = len(model.requests)
    click(desk, "Take over")
    write(desk, "Reply", "<b>I am here</b>")
    expect(widget.root.locator("[part~=message].staff")).to_contain_text("<b>I am here</b>")
    desk.get_by_label("Reply", exact=True).fill("Half a reply")
    widget.say("<img src=x> Thank you")
    expect(desk.get_by_label("Transcript")).to_contain_text("<img src=x> Thank you")
    expect(desk.get_by_text("<img src=x> Thank you")).to_be_in_viewport()
    expect(desk.get_by_label("Reply", exact=True)).to_have_value("Half a reply")
    assert len(model.requests) == asked

    click(desk, "Hand back")
    expect(desk.get_by_text("With the assistant")).to_be_visible()
    model.script("I am back.")
    widget.say("Anyone there?")
    expect(widget.answers.last).to_contain_text("I am back.")
    expect(desk.get_by_label("Transcript")).to_contain_text("I am back.")


def test_trying_an_inbox_streams_and_the_other_pages_keep_to_the_policy(site, desk, model):
    inbox = Inbox.objects.get()
    # More rows than one form may send.
    InboxTool.objects.bulk_create(InboxTool(inbox=inbox, name=f"t{n}", listed=True) for n in range(130))
    desk.goto(f"{site.url}/desk/masheev/inbox/{inbox.pk}/change/")
    desk.get_by_label("t7: switch").select_option("false")
    press(desk, "Apply changes")
    assert InboxTool.objects.get(enabled=False).name == "t7"

    follow(desk, "Try it")
    model.script(call("send_note", to="depot"), say("The note went", gate=(gate := Gate(after=2))))
    write(desk, "Message", "Tell the depot")
    click(desk, "Approve")
    transcript = desk.get_by_label("Transcript")
    expect(transcript).to_contain_text('{"sent": "depot"}')
    expect(transcript).to_contain_text("The note")
    transcript.get_by_text("Result", exact=True).click()
    gate.release()
    expect(transcript).to_contain_text("The note went")
    expect(transcript.get_by_text('{"sent": "depot"}')).to_be_hidden()

    follow(desk, "Usage")
    expect(desk.get_by_role("img", name="Tokens by day")).to_be_visible()
    desk.goto(site.url + url("approval_change", Approval.objects.get().pk).replace("/admin/", "/desk/"))
    follow(desk, "Conversation")
    follow(desk, "Export or erase their data")
    press(desk, "Erase…")
    press(desk, "Yes, erase it")
    desk.goto(f"{site.url}/desk/masheev/apikey/add/")
    press(desk, "Save")
    follow(desk, "Back to the keys")
    follow(desk, str(ApiKey.objects.get()))
    follow(desk, "Revoke this key")
    press(desk, "Yes, revoke it")
    assert ApiKey.objects.get().revoked_at and not inbox.conversations.exists()


def test_the_embed_snippet_works_on_an_allowed_site(server, page, model, admin_client, admin_user, inbox):
    elsewhere = server.url.replace("127.0.0.1", "other.localhost")
    save_inbox(admin_client, inbox, {"allowed_origins": elsewhere, "privacy_url": "/privacy/"})
    page.goto(server.login_url(admin_user))
    page.goto(server.url + url("inbox_change", inbox.pk))
    snippet = page.locator("pre").last.inner_text()
    page.goto(server.page(f"<!doctype html><body>{snippet}</body>").replace(server.url, elsewhere))
    model.script("Hello from afar.")
    widget = Widget(page).open()
    widget.say("Hi")
    expect(widget.answers.last).to_contain_text("Hello from afar.")
    privacy = widget.root.get_by_role("link", name="Privacy policy")
    expect(privacy).to_have_attribute("href", f"{server.url}/privacy/")
