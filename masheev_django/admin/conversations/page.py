"""One conversation's page, and the parts of it that are kept up to date."""

import secrets
from typing import Any, NamedTuple

from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from ...models import Contact, Conversation, Handoff
from ..desk import presence
from ..desk.waiting import Waiting, count_in_words, needs
from ..shared.base import OperatorAdmin, has_permission, may_read_conversations, require
from ..shared.formatting import argument_list
from ..shared.transcript import Transcript, render_if_changed


class Address(NamedTuple):
    email: str
    name: str
    is_confirmed: bool


def badges(conversation: Any) -> list[tuple[str, str]]:
    """Returns the tone and label of each badge that applies."""
    others = [
        (conversation.handoff == Handoff.ACTIVE, "good", Handoff.ACTIVE.label),
        (conversation.awaits_staff, "waiting", gettext("Waiting for approval")),
        (conversation.resolved_at, "good", gettext("Resolved")),
        (conversation.has_failure, "bad", gettext("Failed")),
        (conversation.has_unknown and not conversation.unknown_since, "plain", gettext("Unknown outcome")),
        (conversation.has_thumbs_down, "plain", gettext("Thumbs down")),
        (conversation.is_trial, "plain", gettext("Trial")),
    ]
    return [*needs(conversation), *((tone, str(label)) for applies, tone, label in others if applies)]


def subject(conversation: Conversation) -> str:
    return conversation.title or gettext("(nothing said yet)")


def record(
    admin: OperatorAdmin[Conversation], request: HttpRequest, row: Conversation, typed_reply: str = ""
) -> HttpResponse:
    colleagues = presence.colleagues_in(request, [row.pk])[row.pk]
    waiting = count_in_words(Waiting(request).count())
    return _render(
        admin,
        request,
        row,
        "record",
        colleagues,
        waiting=waiting,
        key=secrets.token_hex(12),
        typed_reply=typed_reply,
    )


def live(admin: OperatorAdmin[Conversation], request: HttpRequest, object_id: str) -> HttpResponse:
    require(may_read_conversations(request))
    row = admin.find(request, object_id)
    colleagues = presence.colleagues_in(request, [row.pk])[row.pk]
    return render_if_changed(
        request, row, lambda: _render(admin, request, row, "live", colleagues), colleagues
    )


def _render(
    admin: OperatorAdmin[Conversation],
    request: HttpRequest,
    row: Conversation,
    part: str,
    colleagues: list[presence.Colleague],
    **context: Any,
) -> HttpResponse:
    return admin.render(
        request,
        f"conversation/{part}",
        subject(row),
        conversation=row,
        page_url=admin.url("conversation_change", row.pk),
        transcript=Transcript(request, row, also_shown=colleagues),
        badges=badges(row),
        colleagues=colleagues,
        address=_address(row),
        tokens=row.messages.aggregate(input=Sum("input_tokens"), output=Sum("output_tokens")),
        site_context=argument_list(row.context),
        can_reply=has_permission(request, "reply_conversation"),
        **context,
    )


def _address(conversation: Conversation) -> Address | None:
    if contact := Contact.objects.filter(conversation=conversation).first():
        return Address(contact.email, contact.name, contact.verified_at is not None)
    user: Any = conversation.user
    email = user and getattr(user, user.get_email_field_name(), "")
    return Address(email, "", True) if email else None
