import re

import pytest
from playwright.sync_api import expect

from masheev_django.models import Attachment, Inbox
from tests.attachments.samples import INVOICE, photo

from .driver import EMBEDDED, PHONE, Chat, html

UPLOADS = "**/api/attachments/"
MUG = {"name": "mug.jpg", "mimeType": "image/jpeg", "buffer": photo(size=(400, 300))}
NOTE = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"The handle is cracked."}
TRANSFER = """([name, text]) => {
  const data = new DataTransfer();
  data.items.add(new File([text], name));
  return data;
}"""


@pytest.fixture(autouse=True)
def allowed(server, inbox):
    """The test site's model sees no images, so it is staff who could."""
    inbox(attachments_allowed=True, handoff_allowed=True)


class FileChat(Chat):
    def __init__(self, page):
        super().__init__(page)
        self.tray = self.root.locator("[part~=attachments] li")
        self.sent = self.root.locator("[part~=attachment]")

    def choose(self, *files, button="Attach a file"):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)
        return chooser.value

    def attach(self, *files):
        self.choose(*files)
        expect(self.tray.last).to_contain_text("Attached")

    def shows_a_picture(self):
        red = "canvas => canvas.getContext('2d').getImageData(5, 5, 1, 1).data[0] > 150"
        return self.until(lambda: self.sent.locator("canvas").evaluate(red))


@pytest.fixture
def chat(visit, page):
    visit(EMBEDDED)
    return FileChat(page)


@pytest.mark.parametrize(
    "policy",
    [
        "default-src 'self'; require-trusted-types-for 'script'",
        "default-src 'none'; script-src 'nonce-abc'; connect-src 'self'",
    ],
    ids=["self", "nonce"],
)
def test_files_are_sent_shown_and_saved_under_a_strict_policy(server, page, model, policy):
    page.add_init_script(
        "window.seen = []; addEventListener('securitypolicyviolation', e => seen.push(e.type))"
    )
    template = '{% with csp_nonce="abc" %}' + html() + "{% endwith %}"
    page.goto(server.page(template, {"Content-Security-Policy": policy}))
    chat = FileChat(page).open()
    chat.attach(MUG, NOTE)
    expect(chat.tray.first).to_contain_text("cannot read this file")
    chat.ask("Look")
    expect(chat.tray).to_have_count(0)
    assert "The handle is cracked." in str(model.requests[-1])
    chat.shows_a_picture()
    with page.expect_download() as saved:
        chat.button("Download note.txt").click()
    assert (saved.value.suggested_filename, saved.value.path().read_bytes()) == ("note.txt", NOTE["buffer"])
    assert page.evaluate("seen") == []


def test_an_inbox_without_attachments_loads_nothing_for_them_unless_a_message_has_some(chat, page):
    chat.attach(MUG)
    chat.button("Send").click()
    expect(chat.button("Answer again")).to_be_attached()
    Inbox.objects.update(attachments_allowed=False)
    page.route("**/api/inboxes/**", lambda route: route.continue_())  # which turns the cache off
    page.reload()
    chat.shows_a_picture()
    expect(chat.button("Attach a file")).to_be_hidden()
    page.evaluate("Masheev.resetConversation()")
    page.reload()
    chat.ask()
    assert "attachments.js" not in str(page.evaluate("performance.getEntries().map(entry => entry.name)"))


def test_pasting_and_dropping_attach_files_and_removing_deletes_one(chat, page):
    expect(chat.button("Attach a file")).to_be_visible()
    paste = (
        "(el, data) => el.dispatchEvent(new ClipboardEvent('paste', {clipboardData: data, bubbles: true}))"
    )
    chat.input.evaluate(paste, page.evaluate_handle(TRANSFER, ["pasted.txt", "One"]))
    chat.log.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(TRANSFER, ["dropped.txt", "Two"])})
    expect(chat.tray).to_have_text(["pasted.txtAttached", "dropped.txtAttached"])
    chat.button("Remove pasted.txt").click()
    chat.until(lambda: [each.name for each in Attachment.objects.all()] == ["dropped.txt"])
    expect(chat.button("Attach a file")).to_be_focused()


def test_a_phone_is_offered_its_camera(server, new_page, chat):
    expect(chat.button("Attach a file")).to_be_visible()
    expect(chat.button("Take a photo")).to_be_hidden()
    phone = FileChat(new_page(**PHONE))
    phone.page.goto(server.page(html()))
    assert phone.open().choose(MUG, button="Take a photo").element.get_attribute("capture") == "environment"
    expect(phone.tray).to_contain_text("Attached")


def test_an_upload_shows_its_progress_and_a_message_waits_for_it(chat, page):
    chat.ask()
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": 200_000})
    chat.choose(NOTE | {"buffer": b"word " * 100_000})
    chat.say("Read this")
    expect(chat.root.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"0\.\d"))
    expect(chat.questions.last).to_have_text("Read this")
    expect(chat.sent).to_have_text("note.txt")


def test_a_refused_file_says_why_and_the_draft_stays(chat, page, inbox):
    inbox(handoff_allowed=False)
    held = []
    page.route(UPLOADS, lambda route: held.append(route), times=1)
    chat.choose(MUG)
    chat.say("What is this?")
    chat.until(lambda: held)[0].continue_()
    expect(chat.tray).to_contain_text("The assistant cannot see images.")
    chat.choose(NOTE | {"name": "a.exe"}, NOTE | {"buffer": b"a" * (15 * 2**20 + 1)})
    expect(chat.tray).to_contain_text(["Only images, PDF and text", "at most 15 MB"])
    page.route(UPLOADS, lambda route: route.fulfill(status=413, body="<h1>nginx</h1>"), times=1)
    chat.choose(NOTE)
    # The two earlier rows stay until the next frame, and given one text `expect` fails at once on two rows.
    expect(chat.tray).to_contain_text(["The file is too large."])
    page.route(UPLOADS, lambda route: route.abort(), times=1)
    chat.choose(NOTE)
    chat.button("Try again").click()
    expect(chat.tray).to_have_text(["note.txtAttached"])
    expect(chat.input).to_have_value("What is this?")
    expect(chat.questions).to_have_count(0)


def test_files_in_the_draft_outlive_the_page_and_come_back_from_a_refused_message(chat, page, inbox):
    chat.attach(NOTE)
    page.reload()
    expect(chat.tray).to_have_text("note.txtAttached")
    inbox(tokens_per_day=0)
    chat.say("Look")
    expect(chat.sent).to_have_text("note.txt")
    chat.button("Edit").click()
    expect(chat.tray).to_have_text("note.txtAttached")
    inbox(tokens_per_day=None)
    chat.ask("Look again")
    assert Attachment.objects.get().conversation_id


def test_nothing_is_uploaded_before_consent(visit, page, inbox):
    inbox(require_consent=True)
    visit(EMBEDDED)
    chat = FileChat(page)
    expect(chat.root.locator(".clip")).to_be_attached()
    chat.log.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(TRANSFER, ["early.txt", "One"])})
    chat.button("Agree and continue").click()
    chat.attach(NOTE)
    assert [each.name for each in Attachment.objects.all()] == ["note.txt"]


def test_a_page_that_was_loaded_before_consent_was_required_stores_no_file(chat, inbox):
    expect(chat.button("Attach a file")).to_be_visible()
    inbox(require_consent=True)
    chat.choose(NOTE)
    chat.button("Agree and continue").click()
    assert not Attachment.objects.exists()
    chat.button("Try again").click()
    expect(chat.tray).to_have_text("note.txtAttached")


def test_another_sites_page_can_attach_files(server, page, inbox):
    other = server.url.replace("127.0.0.1", "localhost")
    inbox(allowed_origins=[other])
    head = f'<script src="{server.url}/static/masheev/widget.js"></script>'
    script = f"Masheev.init({{url: '{server.url}/masheev/'}})"
    page.goto(server.page(html(None, script, head=head)).replace(server.url, other))
    chat = FileChat(page).open()
    chat.attach(MUG)
    chat.ask("Look")
    chat.shows_a_picture()


def test_axe_finds_nothing(visit, page):
    visit()
    chat = FileChat(page).open()
    chat.attach(MUG, NOTE | {"name": "invoice.pdf", "buffer": INVOICE})
    chat.ask("Look")
    chat.choose(MUG, NOTE | {"name": "a.exe"})
    expect(chat.tray.last).to_contain_text("Only images")
    chat.audit()
    page.route(UPLOADS, lambda route: None)
    chat.choose(NOTE)
    expect(chat.root.get_by_role("progressbar")).to_be_visible()
    chat.audit()
