"""Endpoints for a visitor's files."""

from typing import IO, Any
from uuid import UUID

from django.core.exceptions import SuspiciousOperation
from django.http import HttpResponse, HttpResponseBase, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils import translation
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from .. import engine
from ..compat import django_request
from ..errors import BadInput
from .base import SessionEndpoint
from .deferred import defer_stream
from .responses import REFUSALS, json_response, refusal_response
from .waiting_requests import require_place

_BYTES_AROUND_FILE = 16 * 1024  # the most that a form's boundaries and headers are taken to add


def as_download(response: HttpResponseBase, name: str) -> HttpResponseBase:
    """Has a browser save the file, and run nothing in it if it is opened all the same."""
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    response["Content-Security-Policy"] = "default-src 'none'; sandbox"
    response["X-Content-Type-Options"] = "nosniff"
    response["Cache-Control"] = "private, no-store"
    return response


class AttachmentsView(SessionEndpoint):
    def post(self, request: Request) -> HttpResponse:
        session = self.session
        engine.check_upload(session, self.content_length() - _BYTES_AROUND_FILE)

        async def answer() -> HttpResponse:
            with translation.override(session.visit.get("language") or translation.get_language()):
                try:
                    return json_response(await engine.store_upload(session, name, file), 201)
                except REFUSALS as error:
                    return refusal_response(error, request)

        place = require_place(request, session)
        try:
            name, file = self._receive()
            return self.defer(answer, 201)
        finally:
            place.close()

    def _receive(self) -> tuple[str, IO[bytes]]:
        try:
            files: list[Any] = django_request(self.request).FILES.getlist("file")
        except (MultiPartParserError, SuspiciousOperation, UnreadablePostError):
            files = []
        if len(files) != 1:
            advice = "Send one file with its name, as multipart/form-data, in the field 'file'."
            raise BadInput("invalid_request", advice)
        engine.check_consent(self.session, django_request(self.request).POST.get("consented") != "false")
        return files[0].name, engine.receive_upload(self.session, files[0])


class AttachmentView(SessionEndpoint):
    def get(self, request: Request, attachment_id: UUID) -> HttpResponseBase:
        attachment = self.call(engine.own_attachment, attachment_id)

        async def chunks() -> Any:
            pieces = engine.attachment_chunks(attachment)
            while True:
                with self.as_visitor():  # never across a `yield`, after which another task may go on
                    if (chunk := await anext(pieces, None)) is None:
                        return
                yield chunk

        response = defer_stream(request, chunks, attachment.media_type, require_place(request, self.session))
        return as_download(response, attachment.name)

    def delete(self, request: Request, attachment_id: UUID) -> HttpResponse:
        self.call(engine.discard_upload, attachment_id)
        return HttpResponse(status=204)
