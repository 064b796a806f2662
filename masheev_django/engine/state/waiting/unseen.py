"""Keeps what staff said or decided until the visitor has seen it, and says when to mail them about it.

`Conversation.unseen` is `{after, last, origin, prefix, attempts, admitted}`. The events that are not seen
are those after `after`, up to `last`. Each attempt first puts the deadline off, so one that dies with its
process is made again, and no two overlap.
"""

import logging
from datetime import timedelta

from django.dispatch import Signal
from django.urls import get_script_prefix

from ....models import Contact, Conversation
from ...base import compiled_sql
from ..base import Transition

logger = logging.getLogger("masheev.mail")

UNSEEN_FOR = timedelta(minutes=2)
_MOST_ATTEMPTS = 10  # each waits twice as long as the last, so the last is made after 17 hours

mail_due = Signal()  # sender=Conversation, conversation_id, attempt


def await_reading(t: Transition, since: int, origin: str = "") -> None:
    """Notes that the events after `since` are staff's, and that the visitor should hear of them."""
    conversation = t.conversation
    if conversation.is_trial or not (conversation.user_id or compiled_sql.find(Contact, pk=conversation.pk)):
        return
    where = {"origin": origin, "prefix": get_script_prefix()}
    unseen = conversation.unseen or {"after": since, "attempts": 0, **where}
    # What is new gets its own attempts, and does not wait out those that failed before it.
    fresh = {"last": conversation.seq, "attempts": min(unseen["attempts"], 1)}
    conversation.unseen = unseen | fresh | (where if origin else {})
    conversation.mail_due_at = min(filter(None, (conversation.mail_due_at, t.now + UNSEEN_FOR)))


def mark_read(t: Transition, seq: int) -> None:
    """Notes that the visitor has seen the events up to `seq`, or has been mailed about them."""
    conversation = t.conversation
    if not (unseen := conversation.unseen) or seq <= unseen["after"]:
        return
    if seq >= unseen["last"]:
        conversation.unseen = conversation.mail_due_at = None
    else:
        conversation.unseen = unseen | {"after": seq, "attempts": 0, "admitted": False}
        conversation.mail_due_at = t.now + UNSEEN_FOR


def start_mail_if_due(t: Transition) -> None:
    conversation = t.conversation
    if not (conversation.unseen and conversation.mail_due_at and conversation.mail_due_at <= t.now):
        return
    attempt = conversation.unseen["attempts"] + 1
    if attempt > _MOST_ATTEMPTS:
        logger.error("Gave up mailing a visitor.", extra={"conversation": str(conversation.pk)})
        conversation.unseen = conversation.mail_due_at = None
        return
    conversation.unseen = conversation.unseen | {"attempts": attempt}
    put_mail_off(t)
    t.signal(mail_due, Conversation, conversation_id=conversation.pk, attempt=attempt)


def put_mail_off(t: Transition) -> None:
    assert t.conversation.unseen
    t.conversation.mail_due_at = t.now + UNSEEN_FOR * 2 ** (t.conversation.unseen["attempts"] - 1)
