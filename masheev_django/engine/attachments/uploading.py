"""Takes in a file: counts it, has another process read it, and stores it piece by piece."""

import asyncio
import logging
import os
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any

from django.db import IntegrityError
from django.utils.translation import gettext_lazy as _

from ...conf import config, exceeds, limits
from ...documents.attachments import file_format, read_attachment
from ...documents.document import Unreadable
from ...documents.formats.isolation import isolated_file
from ...errors import MasheevError
from ...models import Attachment, AttachmentChunk, Session
from ...models.attachment import CHUNK_BYTES
from ...protocol.shapes import UploadedFile
from ..base import identity
from ..base.db import write_transaction
from ..base.site_code.fair_pool import Share
from ..base.site_code.pools import pool
from ..base.threads import DATABASE_DOWN, arun_db
from ..limits import storage
from ..limits.payers import is_trusted
from . import readers, shares
from .deleting import discard_upload
from .names import safe_name, suffix_of
from .refusals import refusal

logger = logging.getLogger("masheev.engine")

_ONE_THREAD = 0.001  # a part of the pool so small that a second job always waits
_MODULES = {"TEXT": [], "PDF": ["pypdfium2"], "HEIF": ["PIL", "pillow_heif"]}
_PASSED_ON = _("The assistant cannot read this file, but can pass it on.")


def missing_for_attachments(modules: Iterable[str] = ("PIL", "pypdfium2")) -> str | None:
    """Says what to install, if files cannot be read."""
    if all(map(find_spec, modules)):
        return None
    advice = _("Attachments need more on the server. Run: %(command)s")
    return advice % {"command": 'pip install "masheev-django[attachments]"'}


def check_upload(session: Session, size: int) -> None:
    """Refuses what can be told without reading the file, or the database."""
    if not session.inbox.attachments_allowed:
        raise refusal("attachments_not_allowed")
    if exceeds(size, limits().attachment_bytes):
        raise refusal("file_too_large")


def receive_upload(session: Session, source: IO[bytes]) -> IO[bytes]:
    """Copies a file to disk, where it outlives its request and another process can read it."""
    # No buffer, since the other process moves the position in the file.
    copy = TemporaryFile(buffering=0)  # noqa: SIM115 - `store_upload` closes it
    try:
        while chunk := source.read(CHUNK_BYTES):
            while chunk:
                chunk = chunk[copy.write(chunk) :]
            check_upload(session, copy.tell())
    except BaseException:
        copy.close()
        raise
    return copy


async def store_upload(session: Session, name: str, file: IO[bytes]) -> UploadedFile:
    """Takes what `receive_upload` gave, and closes it. The file is unsent until a message names it."""
    with file:
        found_format = await arun_db(_admit, session, name, file)
        # These threads only wait for the process that does the work.
        threads = pool("files", config().threads.files, "If uploads are slow, raise THREADS['FILES'].")
        reading = threads.submit(_share(session), partial(_read, file, found_format))
        fields = await asyncio.wrap_future(reading)
        content = BytesIO(b64decode(fields.pop("data"))) if "data" in fields else file
        size = content.seek(0, os.SEEK_END)
        attachment = Attachment(
            inbox_id=session.inbox_id,
            visitor=session.visitor,
            context_key=session.context_key,
            address_hash=shares.address_hash(session),
            name=safe_name(name, fields["media_type"]),
            size=size,
            **fields,
        )
        is_readable = readers.model_reads(session.inbox, attachment)
        # If this fails or its sender leaves, nobody has the id to send or remove the file.
        storing = asyncio.ensure_future(_store(session, attachment, content, is_readable=is_readable))
        try:
            await asyncio.shield(storing)
        except BaseException:
            with suppress(MasheevError, *DATABASE_DOWN):
                await storing
            with suppress(MasheevError, *DATABASE_DOWN):  # then it expires
                await arun_db(discard_upload, session, attachment.pk)
            raise
    return UploadedFile(**attachment.as_part(), note=None if is_readable else str(_PASSED_ON))


def _share(session: Session) -> Share:
    if is_trusted(session.visit):  # one program may serve many people
        return Share(session.visitor)
    return Share(session.visitor, _ONE_THREAD, shares.address_hash(session))


def _admit(session: Session, name: str, file: IO[bytes]) -> str:
    """Counts an upload whatever becomes of it, since reading it is the cost. Returns its format."""
    check_upload(session, size := file.tell())
    if not size:
        raise refusal("empty_file")
    file.seek(0)
    if not (found_format := file_format(file.read(1024), suffix_of(name))):
        raise refusal("file_type_not_allowed")
    if advice := missing_for_attachments(_MODULES.get(found_format, ["PIL"])):
        logger.error("%s", advice)
        raise refusal("attachments_not_set_up")
    shares.check_room(session, 0)
    storage.admit_upload(session, size)
    return found_format


def _read(file: IO[bytes], found_format: str) -> dict[str, Any]:
    try:
        fields = isolated_file(read_attachment, file, found_format, limits().image_pixels)
    except Unreadable as error:
        logger.warning("A visitor's %s file could not be read. %s", found_format, error)
        raise refusal("file_unreadable") from None
    if "refused" in fields:
        raise refusal(fields["refused"])
    return fields


async def _store(session: Session, attachment: Attachment, content: IO[bytes], *, is_readable: bool) -> None:
    await arun_db(_store_row, session, attachment, is_readable=is_readable)
    content.seek(0)
    for index in range(attachment.chunk_count):
        await arun_db(_store_chunk, attachment, index, content)


def _store_row(session: Session, attachment: Attachment, *, is_readable: bool) -> None:
    if not (is_readable or readers.can_pass_on(session.inbox)):
        logger.warning(
            "A file was refused, because the model %r does not read it. If it can, list %r in its INPUTS.",
            *(session.inbox.model, attachment.kind),
        )
        raise refusal("cannot_see_images" if attachment.kind == "image" else "cannot_read_file")
    shares.check_room(session, attachment.size)
    with write_transaction():
        # This locks the session, so that erasing its visitor either ends it first or finds this row.
        if not Session.objects.filter(pk=session.pk, ended=False).update(ended=False):
            raise identity.session_ended()
        attachment.save(force_insert=True)


def _store_chunk(attachment: Attachment, index: int, content: IO[bytes]) -> None:
    chunk = AttachmentChunk(attachment=attachment, index=index, data=content.read(CHUNK_BYTES))
    try:
        with write_transaction():
            chunk.save(force_insert=True)
    except IntegrityError:  # its visitor has just been erased
        raise refusal("unknown_attachment") from None
