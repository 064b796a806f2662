"""What the link in a mail allows: reading one conversation, and writing to staff in it."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core import signing
from django.utils.translation import gettext_lazy as _

from ....errors import Forbidden
from ....models import Approval, Contact, Conversation, DeskEventKind, Handoff, Session
from ....protocol.http import Transcript, Waiting
from ...base import compiled_sql, identity
from ...state import outcomes
from ...state.base import Transition
from ...state.handoff import ask_for_a_person
from ...state.transition import check_owner, no_such_conversation, transition
from ...state.turns import stop_turn
from ..messages import checked_text, store_in_conversation
from ..queries import read_transcript
from ..sessions import Caller, unsaved_session
from .contact import report_seen
from .visitor_mail import settled_requests

LINK_LIFETIME = timedelta(days=7)


def sign_link(contact: Contact) -> str:
    """Makes a link's key. Nothing of it is stored, so a copy of the tables opens no conversation."""
    return _signer(contact).sign("").lstrip(".")


def find_linked(conversation_id: UUID) -> Conversation | None:
    return Conversation.objects.select_related("inbox").filter(pk=conversation_id).first()


def contact_for_key(conversation_id: UUID, key: str) -> Contact | None:
    """Returns whom a link's key was sent to, unless it is wrong, has expired or has been ended."""
    if not key.isascii() or not (contact := compiled_sql.find(Contact, pk=conversation_id)):
        return None
    try:
        _signer(contact).unsign(f".{key}", max_age=LINK_LIFETIME)
    except signing.BadSignature:
        return None
    return contact


def redeem_link(contact: Contact) -> None:
    """Notes that the address is the visitor's, so that mail to it may hold what staff say."""
    with transition(contact.pk) as t:
        same = Contact.objects.filter(pk=contact.pk, link_key=contact.link_key, verified_at=None)
        same.update(verified_at=t.now)


def link_session(conversation: Conversation, caller: Caller) -> Session:
    """Stands for a visitor whom the door has admitted. It is never stored, so no tool can act for it."""
    identity.check_inbox_admits(conversation.inbox, signed_in=conversation.user_id is not None)
    session = unsaved_session(conversation.inbox, caller)
    if conversation.user_id is None:
        if caller.user is not None:
            raise no_such_conversation()
        session.visitor, session.context_key = conversation.visitor, conversation.context_key
    check_owner(conversation, session)
    return session


def read_by_link(session: Session, conversation_id: UUID) -> tuple[Transcript, list[Approval], Waiting]:
    """Returns the messages, what staff have decided, and what the visitor waits for."""
    transcript = read_transcript(session, conversation_id)
    return (
        transcript,
        settled_requests(conversation_id),
        report_seen(session, conversation_id, transcript.seq),
    )


def may_write_by_link(session: Session, conversation: Conversation) -> bool:
    return session.inbox.handoff_allowed or conversation.had_person


def write_by_link(session: Session, conversation_id: UUID, content: str, client_id: str) -> None:
    """Stores a message for staff. The assistant does not answer it."""

    def address_staff(t: Transition) -> dict[str, Any]:
        if not may_write_by_link(session, t.conversation):
            raise Forbidden("handoff_not_allowed", _("This chat cannot be passed to a person."))
        if t.conversation.handoff == Handoff.NONE:
            ask_for_a_person(t, DeskEventKind.ASKED)
        stop_turn(t, outcomes.HANDED_OFF, keep_calls=True)
        return {}

    fields = {
        "content": checked_text(content),
        "extra_parts": None,
        "client_id": client_id or None,
        "turn_options": {"language": session.visit["language"]},
    }
    store_in_conversation(session, conversation_id, fields, address_staff)


def _signer(contact: Contact) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"masheev.link:{contact.pk}:{contact.link_key}", sep=".")
