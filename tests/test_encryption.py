"""Secrets in storage."""

import pytest

from masheev_django.models.encryption import decrypt, encrypt


def test_a_secret_comes_back_and_is_not_in_what_is_stored():
    stored = encrypt("basket=größe-42", purpose="cookies")
    assert "basket" not in stored and stored.isascii()
    assert stored != encrypt("basket=größe-42", purpose="cookies")
    assert decrypt(stored, purpose="cookies") == "basket=größe-42"
    assert decrypt(stored, purpose="something else") == ""


def test_a_rotated_key_opens_it_only_while_it_is_a_fallback(settings):
    stored, old_key = encrypt("secret", purpose="test"), settings.SECRET_KEY
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "the new key", [old_key]
    assert decrypt(stored, purpose="test") == "secret"
    newer = encrypt("secret", purpose="test")
    settings.SECRET_KEY_FALLBACKS = []
    assert (decrypt(stored, purpose="test"), decrypt(newer, purpose="test")) == ("", "secret")


@pytest.mark.parametrize("stored", ["", "in clear", "gAAAAAß"])
def test_what_was_not_encrypted_reads_as_nothing(stored):
    assert decrypt(stored, purpose="test") == ""
