"""Decides what a mail to a visitor may hold and where it goes, and records that it was sent."""

import re
from typing import Any, NamedTuple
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
    Message,
    Role,
    Turn,
)
from ....models.session import hash_secret
from ...base import compiled_sql, identity
from ...limits import counters
from ...state.transition import transition
from ...state.waiting.unseen import mark_read, put_mail_off
from .contact import account_address

_MOST_UNVERIFIED_PER_DAY = 3  # to one mailbox, from all conversations
_DAY_SECONDS = 86400


class VisitorMail(NamedTuple):
    conversation: Conversation
    inbox: Inbox
    contact: Contact | None  # none if it goes to the account's address
    to: str
    language: str
    origin: str  # where staff acted, if that is known
    script_prefix: str
    last_seq: int
    is_answer: bool  # or else a request has only expired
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
        spoken = _latest_options(conversation)
        # A key's program reads the answer, and never says so.
        to = contact.email if contact else "" if spoken.get("by_key") else own_address
        is_verified = contact is None or contact.verified_at is not None
        news = _news(conversation, unseen["after"], unseen["last"])
        is_answer = any(isinstance(each, str) or each.state != ApprovalState.EXPIRED for each in news)
        # Only staff can cause a mail to what may be a stranger's address.
        if not (to and news and (is_answer or is_verified)) or (user and not user.is_active):
            mark_read(t, unseen["last"])
            return None
        if not is_verified and not unseen.get("admitted"):
            sent = counters.add({f"mail:to:{_mailbox(to)}": 1}, _DAY_SECONDS).popitem()[1]
            if sent.value > _MOST_UNVERIFIED_PER_DAY:
                conversation.mail_due_at = t.after(sent.seconds_left)
                return None
            conversation.unseen = unseen | {"admitted": True}
        return VisitorMail(
            conversation,
            conversation.inbox,
            contact,
            to,
            language=spoken.get("language") or (contact.language if contact else ""),
            origin=unseen["origin"],
            script_prefix=unseen["prefix"],
            last_seq=unseen["last"],
            is_answer=is_answer,
            news=news if is_verified else [],
        )


def record_mail_sent(mail: VisitorMail) -> None:
    with transition(mail.conversation.pk) as t:
        mark_read(t, mail.last_seq)
        t.conversation.mailed_at = t.now


def settled_requests(conversation_id: UUID) -> list[Approval]:
    """Returns the requests to staff whose end the visitor is told of."""
    ends = (ApprovalState.APPROVED, ApprovalState.DECLINED, ApprovalState.EXPIRED)
    return list(
        Approval.objects.filter(conversation=conversation_id, approver=Approver.STAFF, state__in=ends)
    )


def describe_decision(approval: Approval) -> str:
    """Words what staff decided, and what came of it, for the visitor."""
    if approval.state == ApprovalState.EXPIRED:
        return _("Nobody decided your request in time, so nothing was done.")
    if approval.state == ApprovalState.DECLINED:
        return f"{_('Our team has declined your request.')}\n{approval.reason}".strip()
    outcomes: dict[str, str] = {
        CallState.SUCCEEDED: _("It has been carried out."),
        CallState.FAILED: _("But it failed."),
        CallState.CANCELLED: _("Cancelled. Nothing was done."),
        CallState.UNKNOWN: _("Interrupted. It may or may not have happened."),
    }
    return f"{_('Our team has approved your request.')} {outcomes.get(approval.outcome, '')}".strip()


def _latest_options(conversation: Conversation) -> dict[str, Any]:
    """Of the visitor's own latest turn. One that a call's outcome started has none."""
    theirs = Message.objects.filter(conversation=conversation, role=Role.USER).values("pk")
    turns = Turn.objects.filter(conversation=conversation, pk__in=theirs)
    return turns.values_list("options", flat=True).last() or {}


def _mailbox(address: str) -> str:
    """Names a mailbox whatever tag, dots or look-alike letters its address is written with."""
    name, _, domain = address.rpartition("@")
    return hash_secret(re.sub(r"\+.*|\.", "", name) + "@" + domain.encode("idna").decode())


def _news(conversation: Conversation, after: int, last: int) -> list[str | Approval]:
    """Reads the events, since they hold only what the visitor may see."""
    events = Event.objects.filter(conversation=conversation, seq__gt=after, seq__lte=last).order_by("seq")
    settled = settled_requests(conversation.pk)
    news: list[str | Approval] = []
    for frame in events.values_list("frame", flat=True).iterator(20):
        if frame["type"] == "message" and frame["message"]["role"] == "staff":
            news.append(frame["message"]["content"])
        elif frame["type"] in ("approval:decided", "action:done"):
            about = UUID(frame.get("approvalId") or frame["invocationId"])
            news += [each for each in settled if about in (each.pk, each.call_id) and each not in news]
    return news
