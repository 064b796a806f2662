from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection, transaction

from masheev_django import Chat, MasheevError
from masheev_django.models import Inbox

from .pages import Page, log, read, save_inbox, submit, url


def test_saving_an_untouched_page_changes_nothing(admin_client, inbox):
    Inbox.objects.update(instructions="One\nTwo", questions=["A, b?"], allowed_origins=["https://a.example"])
    before = list(Inbox.objects.values())
    save_inbox(admin_client, inbox, {})
    assert list(Inbox.objects.values()) == before
    assert not inbox.tools.exists()
    assert log() == ["No fields changed."]


def test_new_instructions_reach_the_model_and_the_switch_stops_it(admin_client, inbox, talk):
    save_inbox(admin_client, inbox, {"instructions": "Be brief.\r\nBe kind."})
    assert "Be brief.\nBe kind." in talk().model.requests[0].instructions
    save_inbox(admin_client, inbox, {"enabled": False})
    with pytest.raises(MasheevError, match="switched off"):
        Chat().send("Hello")
    assert log() == ["Changed Instructions.", "Changed On."]


@pytest.mark.parametrize(
    ("field", "typed", "stored"),
    [
        (
            "allowed_origins",
            " HTTPS://Shop.Example:443/cart \r\n\r\nshop.example, http://localhost:3000\nhttps://bücher.example",
            ["https://shop.example", "http://localhost:3000", "https://xn--bcher-kva.example"],
        ),
        ("image_hosts", "https://CDN.example/img/ cdn.example:8443", ["cdn.example", "cdn.example:8443"]),
        ("notify_emails", "a@shop.example; b@shop.example,", ["a@shop.example", "b@shop.example"]),
        ("questions", " Where, and when?\r\n\r\n配送は？ ", ["Where, and when?", "配送は？"]),
        ("accent_color", " A4F ", "#aa44ff"),
        ("privacy_url", "/privacy/", "/privacy/"),
    ],
)
def test_settings_are_taken_as_people_type_them(admin_client, inbox, field, typed, stored):
    save_inbox(admin_client, inbox, {field: typed})
    assert getattr(inbox, field) == stored


@pytest.mark.parametrize(
    ("field", "typed", "cause"),
    [
        ("allowed_origins", "*", "is not a site"),
        ("allowed_origins", "https://*.shop.example", "is not a site"),
        ("allowed_origins", "https://shop.example:port", "is not a site"),
        ("notify_emails", "support", "is not an email address"),
        ("questions", "a\x00", "Null characters"),
        ("accent_color", "reddish", "#rrggbb"),
        ("privacy_url", "javascript:alert(1)", "starts with https://"),
        ("model", "unknown", "valid choice"),
        ("retention_days", "0", "greater than or equal to 1"),
        ("list_client_tools", "Refund", "a server tool has that name"),
        ("tool-echo-timeout", "-1", "Check the settings of echo"),
    ],
)
def test_a_wrong_setting_is_named_and_the_rest_is_kept_on_the_page(admin_client, inbox, field, typed, cause):
    changes = {field: typed, "name": "Typed", "tool-whoami-enabled": False}
    page = Page(submit(admin_client, url("inbox_change", inbox.pk), changes))
    assert cause in page.text
    assert Inbox.objects.get().name == "" and not inbox.tools.exists()

    corrected = page.filled({field: "default" if field == "model" else ""})
    assert admin_client.post(url("inbox_change", inbox.pk), corrected).status_code == 302
    assert Inbox.objects.get().name == "Typed"
    assert inbox.tools.get(name="whoami").enabled is False


def test_a_new_inbox_starts_without_the_default_tools_and_shows_its_snippet(admin_client, inbox, talk):
    assert "Another inbox" in Page(submit(admin_client, url("inbox_add"), {"slug": "Default"})).text
    assert submit(admin_client, url("inbox_add"), {"slug": "sales"}).status_code == 302
    assert not talk(inbox="sales").model.requests[0].tools
    text = read(admin_client, "inbox_change", Inbox.objects.get(slug="sales").pk)
    assert '{% load masheev %}{% masheev_widget "sales" %}' in text
    assert '{"inboxId": "sales", "url": "http://testserver/masheev/"}' in text


def test_a_model_that_has_left_the_settings_is_flagged_and_not_silently_replaced(admin_client, inbox):
    Inbox.objects.update(model="retired")
    assert "retired (missing from the settings)" in read(admin_client, "inbox_change", inbox.pk)
    save_inbox(admin_client, inbox, {"name": "Shop"})
    assert inbox.model == "retired"


def test_an_inbox_can_be_deleted_only_while_it_holds_no_records(admin_client, inbox, talk):
    talk()
    empty = Inbox.objects.create(slug="empty")
    refused = admin_client.post(url("inbox_delete", inbox.pk), {"post": "yes"})
    assert "All its conversations" in Page(refused).text
    admin_client.post(url("inbox_delete", empty.pk), {"post": "yes"})
    assert list(Inbox.objects.all()) == [inbox]


def test_the_list_says_what_waits_in_each_inbox(admin_client, inbox, ask_staff):
    ask_staff(), ask_staff()
    assert "2 to approve" in read(admin_client, "inbox_changelist")


def test_saving_waits_for_a_chat_that_is_writing(transactional_db, admin_client, inbox):
    """SQLite refuses at once a transaction that has read and then finds another one writing."""
    form = Page(admin_client.get(url("inbox_change", inbox.pk))).filled({"name": "Shop"})
    writing, saved = Event(), Event()

    def write_slowly():
        with transaction.atomic():
            Inbox.objects.create(slug="other")
            writing.set()
            saved.wait(1)
        connection.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(write_slowly)
        assert writing.wait(30)
        assert admin_client.post(url("inbox_change", inbox.pk), form).status_code == 302
        saved.set()
    assert Inbox.objects.get(slug="default").name == "Shop"


def test_a_page_left_open_saves_only_what_was_changed_on_it(admin_client, inbox):
    Inbox.objects.update(retention_days=1, questions=["A?", "B?"], instructions="One\nTwo")
    address = url("inbox_change", inbox.pk)
    stale = Page(admin_client.get(address))
    theirs = {"enabled": False, "sign_in_required": "on", "retention_days": "", "questions": "C?"}
    save_inbox(admin_client, inbox, theirs | {"instructions": "Three"})
    before = Inbox.objects.values().get()
    refused = Page(admin_client.post(address, stale.filled({"name": "Shop", "accent_color": "no"})))
    saved = admin_client.post(address, refused.filled({"accent_color": ""}))
    assert saved.status_code == 302, saved.context["errors"]
    assert Inbox.objects.values().get() == before | {"name": "Shop"}
    assert log()[-1] == "Changed Name."


def test_replacing_what_a_colleague_has_just_written_asks_first(admin_client, inbox):
    address = url("inbox_change", inbox.pk)
    stale = Page(admin_client.get(address))
    save_inbox(admin_client, inbox, {"instructions": "Theirs\r\nin two lines", "name": "Same"})
    asked = Page(admin_client.post(address, stale.filled({"instructions": "Mine", "name": "Same"})))
    assert asked.text.count("a colleague has changed this") == 1 and "“Theirs in two lines”" in asked.text
    assert Inbox.objects.get().instructions.startswith("Theirs")
    assert admin_client.post(address, asked.fields).status_code == 302
    assert Inbox.objects.get().instructions == "Mine"


def test_it_says_when_an_origin_was_given_a_scheme(admin_client, inbox):
    save_inbox(admin_client, inbox, {"allowed_origins": "localhost:3000 http://a.example"})
    assert "was saved as https: https://localhost:3000. If" in read(admin_client, "inbox_changelist")
    save_inbox(admin_client, inbox, {"name": "Shop"})
    assert "was saved as https" not in read(admin_client, "inbox_changelist")


def test_it_says_that_a_new_inboxs_tools_are_off(admin_client, inbox):
    assert "tools switched off" in read(admin_client, "inbox_add")
    submit(admin_client, url("inbox_add"), {"slug": "sales"})
    assert "tools are off in this inbox. Choose its tools" in read(admin_client, "inbox_changelist")
