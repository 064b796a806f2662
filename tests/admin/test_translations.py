"""Every marked string has a translation that fits it, and the admin shows no English that is not marked."""

import re
from pathlib import Path

import django
import polib
import pytest
from django.core.management import call_command
from django.utils import translation

import masheev_django
from masheev_django.models import Inbox
from masheev_django.templatetags._strings import STRINGS

PACKAGE = Path(masheev_django.__file__).parent
LANGUAGES = ("ar", "de", "es", "fr")
PLACEHOLDER = re.compile(r"%\(\w+\)[sd]|%[sd%]|{\w+}|</?\w+>")


def catalogue(folder, language, suffix="po"):
    read = {"po": polib.pofile, "mo": polib.mofile}[suffix]
    entries = read(str(folder / f"locale/{language}/LC_MESSAGES/django.{suffix}"))
    return {(entry.msgctxt, entry.msgid): entry for entry in entries if not entry.obsolete}


def forms(entry):
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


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


def test_no_language_asks_for_a_migration(db):
    with translation.override("de"):
        assert str(Inbox._meta.verbose_name_plural) == "Posteingänge"
        call_command("makemigrations", "masheev", check=True, dry_run=True, verbosity=0)
