"""Shows visitors' files to the staff who may see them."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse

from ... import engine
from ...api.attachments import as_download
from ...models import Approval, ApprovalState, Attachment, AttachmentChunk
from .base import has_permission, may_read_conversations, require
from .scope import in_scope


def files_in_request(approval: Approval) -> list[dict[str, Any]]:
    """Returns the parts of the files that an approval request's arguments name."""
    names = [text for text in _strings(approval.arguments) if "." in text[-6:]]
    if not (names and approval.conversation_id):
        return []
    files = Attachment.objects.filter(conversation=approval.conversation_id, name__in=names[:100])
    return [file.as_part() for file in files.defer("text").order_by("created_at")]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def download(request: HttpRequest, attachment_id: UUID) -> HttpResponse:
    """Staff see only what has been sent."""
    require(may_read_conversations(request) or has_permission(request, "view_approval", "decide_approval"))
    sent = in_scope(request, Attachment.objects.exclude(conversation=None).defer("text"))
    file = sent.filter(pk=attachment_id).first()
    if file is None or not (may_read_conversations(request) or _is_shown_with_a_request(request, file)):
        raise Http404("There is no such file.")
    try:
        response = HttpResponse(file.read(), content_type=file.media_type)
    except AttachmentChunk.DoesNotExist:
        raise Http404("This file has been deleted.") from None
    as_download(response, name_for_staff(file))
    return response


def name_for_staff(file: Attachment) -> str:
    """A spreadsheet would open a visitor's .csv, and run its formulas."""
    return f"{file.name}.txt" if file.kind == "text" and not file.name.endswith(".txt") else file.name


def _is_shown_with_a_request(request: HttpRequest, file: Attachment) -> bool:
    """Whoever may decide a request sees its transcript. Whoever may view it sees the files that it names."""
    return any(
        file.name in _strings(approval.arguments)
        or (approval.state == ApprovalState.PENDING and engine.why_not_decide(approval, request.user) is None)
        for approval in Approval.objects.filter(conversation=file.conversation_id)
    )
