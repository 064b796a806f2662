"""Every marked string has a translation that fits it, and the admin shows no English that is not marked."""

import re
import shutil
from contextlib import chdir
from html.parser import HTMLParser
from pathlib import Path

import django
import polib
import pytest
from django.core.management import call_command
from django.utils import translation

import masheev_django
from masheev_django import desk, tool
from masheev_django.models import ApiKey, Approval, Article, Inbox, Message, PageSource
from masheev_django.templatetags._strings import STRINGS
from masheev_django.testing import call
from masheev_django.tools import registry

from .test_access import ACTIONS, PAGES, Rows

PACKAGE = Path(masheev_django.__file__).parent
LANGUAGES = ("ar", "de", "es", "fr")
PLACEHOLDER = re.compile(r"%\(\w+\)[sd]|%[sd%]|{\w+}|</?\w+>")
# It is written for the model.
PAGE_TOOL_DESCRIPTION = re.compile(r'(?s)(class="page">.*?)<p class="masheev-text".*?(?=<details)')


def catalogue(folder, language, suffix="po"):
    read = {"po": polib.pofile, "mo": polib.mofile}[suffix]
    entries = read(str(folder / f"locale/{language}/LC_MESSAGES/django.{suffix}"))
    return {(entry.msgctxt, entry.msgid): entry for entry in entries if not entry.obsolete}


def forms(entry):
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    copy = tmp_path_factory.mktemp("messages") / "package"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__", "static", "LC_MESSAGES"))
    with chdir(copy):
        call_command("makemessages", locale=["de"], verbosity=0)
    return catalogue(copy, "de")


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_marked_string_is_translated_and_compiled(marked, language):
    written, compiled = catalogue(PACKAGE, language), catalogue(PACKAGE, language, "mo")
    assert written.keys() ^ marked.keys() == set()
    assert [key for key, entry in written.items() if not entry.translated()] == []
    assert [
        key for key in written if key not in compiled or forms(compiled[key]) != forms(written[key])
    ] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_translations_keep_their_placeholders_and_have_every_plural_form(language):
    for entry in catalogue(PACKAGE, language).values():
        wanted = set(PLACEHOLDER.findall(entry.msgid_plural or entry.msgid))
        assert len(forms(entry)) == (1 if not entry.msgid_plural else 6 if language == "ar" else 2), entry
        for index, text in enumerate(forms(entry)):
            found = set(PLACEHOLDER.findall(text))
            # Arabic says "one" and "two" by the noun's form, and has a percent sign of its own.
            may_lack = language == "ar" and (index in (1, 2) or "%%" in wanted)
            assert found <= wanted and len(wanted - found) <= may_lack, entry


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_string_that_django_has_too_is_translated_alike(language):
    """A site has one catalogue, so another wording would change Django's own pages."""
    folders = [Path(django.__file__).parent / part for part in ("conf", "contrib/auth", "contrib/admin")]
    theirs = [catalogue(folder, language) for folder in folders]
    for key, entry in catalogue(PACKAGE, language).items():
        known = [forms(each[key]) for each in theirs if key in each and each[key].translated()]
        assert not known or forms(entry) in known or entry.msgid in STRINGS.values(), key


def test_templates_hold_no_unmarked_text():
    not_text = re.compile(
        r"{% blocktranslate.*?{% endblocktranslate %}|{%.*?%}|{{.*?}}|{#.*?#}", flags=re.DOTALL
    )
    templates = (PACKAGE / "templates").rglob("*.html")
    found = {path.name: Words(not_text.sub(" ", path.read_text())).found for path in templates}
    assert {name: words for name, words in found.items() if words - {"WebMCP"}} == {}


class Words(HTMLParser):
    """Finds the words in Latin letters that a reader would meet, outside code."""

    def __init__(self, html):
        super().__init__()
        self.found, self._in_code = set(), 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self._in_code += tag in ("code", "pre", "script", "style")
        is_button = ("type", "submit") in attrs and tag == "input"
        for name, value in attrs:
            if name in ("aria-label", "title", "placeholder", "alt") or (is_button and name == "value"):
                self.handle_data(value or "")

    def handle_endtag(self, tag):
        self._in_code -= tag in ("code", "pre", "script", "style")

    def handle_data(self, data):
        if not self._in_code:
            self.found.update(re.findall(r"\b[A-Za-z]{2,}\b", data))


@pytest.fixture
def arabic_rows(talk, user, admin_user):
    """A row of each kind, with nothing in English."""
    with registry.isolated(empty=True):

        @tool(needs_approval="staff", confirm="رصيد؟", description="رصيد")
        def x1(y: int = 1): ...

        @tool(description="صدى", permission="auth.view_user")
        def x2(): ...

        Inbox.objects.update(name="متجر", handoff_allowed=True)
        inbox = Inbox.objects.get()
        inbox.tools.create(name="x3", listed=True)
        inbox.tools.create(name="x4")
        conversation = talk("سؤال عن الشحن؟", "جواب").conversation
        Message.objects.filter(role="assistant").update(rating="down", rating_comment="سيئ")
        desk.note(conversation, by=admin_user, text="ملاحظة")
        desk.reply(conversation, by=admin_user, text="مرحبا")
        desk.resolve(conversation, by=admin_user)
        talk("رصيد", call("x1", y=1))
        source = {"inbox": inbox, "readers": "anyone"}
        article = Article.objects.create(**source, title="الشحن", text="مجاني")
        pages = PageSource.objects.create(**source, origin="http://testserver", path="/1/")
        key = ApiKey.issue(inbox=inbox, user=user, name="مفتاح")[0]
        yield Rows(inbox, Approval.objects.get(), conversation, key, article, pages)


def untranslated_by_django(language):
    """A new release of Django has strings that its translators have not reached."""
    root = Path(django.__file__).parent
    entries = [entry for part in ("conf", "contrib/admin") for entry in catalogue(root / part, "en").values()]
    with translation.override(language):
        return [entry.msgid for entry in entries if translation.gettext(entry.msgid) == entry.msgid]


def test_the_admin_in_arabic_shows_no_english(admin_client, arabic_rows):
    ours = " ".join(text for entry in catalogue(PACKAGE, "ar").values() for text in forms(entry))
    data = {"admin", "customer", "user", "auth", "default", "scripted", "testserver", "Django", "WebMCP"}
    djangos_own = {"Search", "True", "False"}  # the text of its icons
    djangos_own |= Words(" ".join(untranslated_by_django("ar"))).found
    allowed = Words(PLACEHOLDER.sub(" ", ours)).found | data | djangos_own
    found = {}
    for name in {*PAGES, *ACTIONS}:
        response = admin_client.get(arabic_rows.url(name), headers={"Accept-Language": "ar"})
        if response.status_code == 200:
            html = re.sub(r">[A-Z]\w+(/[\w+-]+)+<", "><", response.content.decode())  # without time zones
            html = PAGE_TOOL_DESCRIPTION.sub(r"\1", html)
            assert "<html" not in html or 'dir="rtl"' in html
            found[name] = Words(html).found - allowed
    assert len(found) > 30
    assert {name: words for name, words in found.items() if words} == {}


def test_no_language_asks_for_a_migration(db):
    with translation.override("de"):
        assert str(Inbox._meta.verbose_name_plural) == "Posteingänge"
        call_command("makemigrations", "masheev", check=True, dry_run=True, verbosity=0)
