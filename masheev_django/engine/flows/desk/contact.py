"""Takes a waiting visitor's address and what they have seen, and tells them what to expect."""

from typing import Any
from uuid import UUID, uuid4

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from ....errors import BadInput, Conflict
from ....models import Contact, Conversation, Handoff, Session
from ....protocol.http import ContactRequest, Waiting
from ....text import storable
from ....tools.time_zones import find_zone
from ...base import compiled_sql
from ...limits import rates
from ...state import serializers
from ...state.transition import transition
from ...state.turns import awaits_staff
from ...state.waiting import availability
from ...state.waiting.unseen import mark_read
from ..queries import own_conversation

_MOST_ADDRESS_CHARS = 254


def account_address(user: Any) -> str:
    return "" if user is None else str(getattr(user, user.get_email_field_name(), None) or "")


def leave_address(session: Session, conversation_id: UUID, asked: ContactRequest) -> Waiting:
    """Says where the visitor can be reached. A new address ends the old one's links, and none removes it."""
    email = _checked_address(asked.email)
    rates.count_small_action(session.visitor)
    with transition(conversation_id, session) as t:
        conversation = t.conversation
        stored = Contact.objects.filter(pk=conversation_id)
        details = {
            "name": " ".join(storable(asked.name or "").split()),
            "language": session.visit.get("language", "")[:35],
            "time_zone": session.visit.get("time_zone", "")[:64],
        }
        if not email:
            stored.delete()
        elif not stored.filter(email=email).update(**details):
            if not (session.inbox.handoff_allowed or conversation.had_person or _awaits_staff(conversation)):
                raise Conflict("nothing_awaited", "Nothing in this conversation waits for staff.")
            rates.count_new_address(session.visitor)
            stored.delete()
            t.rows.add(Contact(conversation_id=conversation_id, email=email, created_at=t.now, **details))
    return _describe(session, conversation)


def report_seen(session: Session, conversation_id: UUID, seq: int) -> Waiting:
    """Notes that the visitor has seen the events up to `seq`, so that no mail tells them again."""
    conversation = own_conversation(session, conversation_id)
    if conversation.unseen and seq > conversation.unseen["after"]:
        with transition(conversation_id, session) as t:
            mark_read(t, seq)
    return _describe(session, conversation)


def read_waiting(session: Session, conversation_id: UUID) -> Waiting:
    return _describe(session, own_conversation(session, conversation_id))


def end_guest_links(anonymous_visitor: str, user: Any, moved: set[UUID]) -> None:
    """Ends a guest's links when someone signs in. The account's address serves the conversations it took."""
    if account_address(user):
        Contact.objects.filter(conversation__in=moved).delete()
    Contact.objects.filter(conversation__visitor=anonymous_visitor).update(link_key=uuid4())
    # The guest may have been someone else, who must not be mailed what staff now tell the user.
    Contact.objects.filter(conversation__in=moved).update(link_key=uuid4(), verified_at=None)


def _checked_address(typed: str) -> str:
    email = typed.strip().lower()
    if not email:
        return ""
    name, _at, domain = email.rpartition("@")
    try:
        validate_email(email)
        # These are valid, but only ever other spellings of a mailbox, and so ways round the limit on it.
        is_disguised = name.startswith('"') or "=?" in name or domain.startswith("[") or domain == "localhost"
        domain.encode("idna")  # as sending will
        if is_disguised or not email.isprintable() or len(email) > _MOST_ADDRESS_CHARS:
            raise ValidationError("")
    except (ValidationError, UnicodeError):
        raise BadInput("invalid_email", _("That is not an email address. Please check it.")) from None
    return email


def _awaits_staff(conversation: Conversation) -> bool:
    return any(map(awaits_staff, serializers.open_calls_of(conversation)))


def _describe(session: Session, conversation: Conversation) -> Waiting:
    contact = compiled_sql.find(Contact, pk=conversation.pk)
    from_account = "" if session.api_key_id else account_address(session.user)
    email = contact.email if contact else from_account
    waits = bool(conversation.waiting_since) or _awaits_staff(conversation)
    with_staff = waits or (conversation.handoff != Handoff.NONE and not conversation.resolved_at)
    opening = availability.next_opening(session.inbox) if waits else None
    sentences = []
    with translation.override(session.visit.get("language") or translation.get_language()):
        if waits:
            zone = find_zone(session.visit.get("time_zone", ""))
            sentences.append(availability.when_staff_answer(opening, zone))
        elif conversation.handoff != Handoff.NONE and conversation.resolved_at:
            sentences.append(str(_("Our team has closed this conversation. Write here to open it again.")))
        if email and (waits or (with_staff and contact)):
            sentences.append(_("If you leave, we will email you at {email}.").format(email=email))
    return Waiting(
        notice=" ".join(sentences),
        away_until=opening.start if opening and not availability.is_under_way(opening) else None,
        email=email or None,
        asks_for_email=with_staff and not from_account,
    )
