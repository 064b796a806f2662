"""What a visitor is told when a file is not taken."""

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import BadInput, Forbidden, MasheevError, NotFound, TooLarge, Unavailable

_REFUSALS = {
    "attachments_not_allowed": (Forbidden, _("Files cannot be sent in this chat.")),
    "attachments_not_set_up": (
        Unavailable,
        _("The assistant is not set up correctly. The site's log says why."),
    ),
    "unknown_attachment": (NotFound, _("A file is no longer available. Please attach it again.")),
    "file_type_not_allowed": (BadInput, _("Only images, PDF and text files can be sent.")),
    "text_not_utf8": (
        BadInput,
        _("The file is not text in the UTF-8 encoding. Please save it as UTF-8, or paste its text."),
    ),
    "empty_file": (BadInput, _("The file is empty.")),
    "file_unreadable": (BadInput, _("The file could not be read. It may be damaged.")),
    "file_encrypted": (BadInput, _("The PDF has a password. Please send a copy without one.")),
    "cannot_see_images": (BadInput, _("The assistant cannot see images. Please describe it in words.")),
    "cannot_read_file": (BadInput, _("The assistant cannot read scanned pages in this PDF.")),
    "storage_full": (TooLarge, _("There is no room for more files right now.")),
    "own_storage_full": (TooLarge, _("You have no room for more files. Delete an earlier conversation.")),
}


def refusal(code: str) -> MasheevError:
    if code == "file_too_large":
        message = _("A file may have at most {limit} MB.")
        return TooLarge(code, format_lazy(message, limit=_short((limits().attachment_bytes or 0) / 2**20)))
    if code == "image_too_large":
        message = _("An image may have at most {limit} megapixels.")
        return TooLarge(code, format_lazy(message, limit=_short((limits().image_pixels or 0) / 1e6)))
    if code == "too_many_attachments":
        message = _("A message may have at most {limit} files.")
        return BadInput(code, format_lazy(message, limit=limits().attachments_per_message))
    kind, message = _REFUSALS[code]
    return kind(code, message)


def _short(number: float) -> str:
    return f"{number:.4g}"
