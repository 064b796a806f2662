"""Encrypts secrets that must be read again, so that a copy of the database does not give them away."""

from base64 import urlsafe_b64encode
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


def encrypt(secret: str, *, purpose: str) -> str:
    """Returns ASCII text for a text column. Each `purpose` has a key of its own, made from `SECRET_KEY`."""
    return _cipher(purpose, settings.SECRET_KEY).encrypt(secret.encode()).decode() if secret else ""


def decrypt(stored: str, *, purpose: str) -> str:
    """Returns the secret, or "" if neither `SECRET_KEY` nor one of `SECRET_KEY_FALLBACKS` opens it."""
    if not stored:
        return ""
    cipher = _cipher(purpose, settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    try:
        return cipher.decrypt(stored.encode()).decode()
    except InvalidToken:
        return ""


@lru_cache(maxsize=16)
def _cipher(purpose: str, *secret_keys: str | bytes) -> MultiFernet:
    keys = (salted_hmac("masheev_django.encryption", purpose, key, algorithm="sha256") for key in secret_keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key.digest())) for key in keys])
