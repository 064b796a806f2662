"""Decides what a mail to a visitor may hold and where it goes, and records that it was sent."""

import re
from typing import NamedTuple
from uuid import UUID

from django.utils.translation import gettext as _

from ....models import (
    Approval,
    ApprovalState,
    Approver,
    CallState,
    Contact,
    Conversation,
    Event,
    Inbox,
    Session,
)
from ....models.session import hash_secret
from ...base import compiled_sql, identity
from ...limits import rates
from ...state.base import Transition
from ...state.transition import transition
from ...state.waiting.unseen import mark_read, put_mail_off
from .contact import account_address

_MOST_UNVERIFIED_PER_DAY = 3  # to one mailbox, from all conversations


class VisitorMail(NamedTuple):
    conversation: Conversation
    inbox: Inbox
    contact: Contact | None  # none if it goes to the account's address
    to: str
    language: str
    origin: str  # where staff acted, if that is known
    script_prefix: str
    last_seq: int
    # Staff's messages and decisions. Empty for an address that nobody has shown to be the visitor's.
    news: list[str | Approval]


def begin_mail(conversation_id: UUID, attempt: int) -> VisitorMail | None:
    """Returns the mail to send now, unless it has been seen or taken up again since it fell due."""
    user_id = Conversation.objects.filter(pk=conversation_id).values_list("user", flat=True).first()
    user = None if user_id is None else identity.load_user(user_id)
    own_address = account_address(user)
    with transition(conversation_id) as t:
        conversation = t.conversation
        if not (unseen := conversation.unseen) or unseen["attempts"] != attempt:
            return None
        put_mail_off(t)
        contact = compiled_sql.find(Contact, pk=conversation_id)
        to = contact.email if contact else "" if _is_a_programs(t) else own_address
        if not to or (user and not user.is_active):
            mark_read(t, unseen["last"])
            return None
        is_verified = contact is None or contact.verified_at is not None
        if not is_verified and not unseen.get("admitted"):
            if rates.count_mail(f"to:{_mailbox(to)}", 86400) > _MOST_UNVERIFIED_PER_DAY:
                return None
            conversation.unseen = unseen | {"admitted": True}
        spoken = t.turn.options.get("language", "") if conversation.turn_id else ""
        return VisitorMail(
            conversation,
            conversation.inbox,
            contact,
            to,
            language=spoken or (contact.language if contact else ""),
            origin=unseen["origin"],
            script_prefix=unseen["prefix"],
            last_seq=unseen["last"],
            news=_news(conversation, unseen["after"], unseen["last"]) if is_verified else [],
        )


def record_mail_sent(mail: VisitorMail) -> None:
    with transition(mail.conversation.pk) as t:
        mark_read(t, mail.last_seq)
        t.conversation.mailed_at = t.now


def describe_decision(approval: Approval) -> str:
    """Words what staff decided, and what came of it, for the visitor."""
    if approval.state == ApprovalState.DECLINED:
        return f"{_('Our team has declined your request.')}\n{approval.reason}".strip()
    outcomes: dict[str, str] = {
        CallState.SUCCEEDED: _("It has been carried out."),
        CallState.FAILED: _("But it failed."),
        CallState.CANCELLED: _("Cancelled. Nothing was done."),
        CallState.UNKNOWN: _("Interrupted. It may or may not have happened."),
    }
    return f"{_('Our team has approved your request.')} {outcomes.get(approval.outcome, '')}".strip()


def _is_a_programs(t: Transition) -> bool:
    """Tells whether an API key last spoke. Its program reads the answer, and never says so."""
    session_id = t.turn.session_id if t.conversation.turn_id else None
    return session_id is not None and Session.objects.filter(pk=session_id, api_key__isnull=False).exists()


def _mailbox(address: str) -> str:
    """Names a mailbox whatever tag or dots its address is written with."""
    name, _, domain = address.rpartition("@")
    return hash_secret(re.sub(r"\+.*|\.", "", name) + "@" + domain)


def _news(conversation: Conversation, after: int, last: int) -> list[str | Approval]:
    """Reads the events, since they hold only what the visitor may see."""
    events = Event.objects.filter(conversation=conversation, seq__gt=after, seq__lte=last).order_by("seq")
    news: list[str | Approval] = []
    for frame in events.values_list("frame", flat=True).iterator(20):
        if frame["type"] == "message" and frame["message"]["role"] == "staff":
            news.append(frame["message"]["content"])
        elif frame["type"] == "approval:decided" and frame["state"] in ("approved", "declined"):
            news += Approval.objects.filter(pk=frame["approvalId"], approver=Approver.STAFF)
    return news
