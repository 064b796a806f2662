"""Marks the template tag's instructions as the site's own."""

from django.core import signing

from ..errors import BadInput


def _signer(inbox_slug: str) -> signing.Signer:
    return signing.Signer(salt=f"masheev.instructions.{inbox_slug}")


def sign_instructions(inbox_slug: str, text: str) -> str:
    """Has no timestamp, so that a page can be cached for any length of time."""
    return _signer(inbox_slug).sign_object(text)


def read_instructions(inbox_slug: str, signed: str) -> str:
    try:
        return str(_signer(inbox_slug).unsign_object(signed))
    except signing.BadSignature:
        raise BadInput(
            "bad_signature", "signedInstructions was not signed by this site for this inbox. Reload the page."
        ) from None
