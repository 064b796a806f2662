"""The methods of `Client.attachments`."""

from uuid import UUID

from ..errors import BadInput, TooLarge
from ..protocol.shapes import UploadedFile
from ..protocol.uploads import FileSource, opened
from .connection import Connection, FormFile


class Attachments:
    """Uploads files for messages, and reads them back."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def upload(self, file: FileSource, name: str = "") -> UploadedFile:
        """Takes a path, an open file, or bytes with a `name`. Give the `id` in a message's `attachments`."""
        limit = self._connection.session().inbox.limits.get("ATTACHMENT_BYTES")
        with opened(file, name) as (name, source):
            data = source.read(limit + 1 if limit else -1)
        if limit and len(data) > limit:
            raise TooLarge("file_too_large", f"A file may have at most {limit / 2**20:.4g} MB.")
        return UploadedFile.model_validate(
            self._connection.request("POST", "attachments/", FormFile(name, data))[0]
        )

    def download(self, attachment_id: UUID | str) -> bytes:
        """Returns a file as it is stored, which for an image is scaled down."""
        content: bytes = self._connection.request("GET", _path(attachment_id))[0]
        return content

    def discard(self, attachment_id: UUID | str) -> None:
        """Deletes a file that has not been sent."""
        self._connection.request("DELETE", _path(attachment_id))


def _path(attachment_id: UUID | str) -> str:
    try:
        return f"attachments/{UUID(str(attachment_id).strip())}/"
    except ValueError:
        raise BadInput("invalid_request", f"{attachment_id!r:.60} is not an attachment's id.") from None
