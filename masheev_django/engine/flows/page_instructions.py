"""Instructions that come with a page: limits their size, and signs the template tag's as the site's own."""

from django.core import signing

from ...conf import exceeds, limits
from ...errors import BadInput, TooLarge


def _signer(inbox_slug: str) -> signing.Signer:
    return signing.Signer(salt=f"masheev.instructions.{inbox_slug}")


def sign_instructions(inbox_slug: str, text: str) -> str:
    """Signs text as the site's own, with no timestamp, so that a page can be cached for any time."""
    return _signer(inbox_slug).sign_object(text)


def read_instructions(inbox_slug: str, signed: str) -> str:
    """Returns the text that `sign_instructions` signed for this inbox, or refuses it."""
    try:
        return str(_signer(inbox_slug).unsign_object(signed))
    except signing.BadSignature:
        raise BadInput(
            "bad_signature", "signedInstructions was not signed by this site for this inbox. Reload the page."
        ) from None


def checked_instructions(text: str | None) -> str:
    if exceeds(len(text or ""), limit := limits().instructions_chars):
        raise TooLarge("instructions_too_long", f"instructions may have at most {limit} characters.")
    return (text or "").strip()
