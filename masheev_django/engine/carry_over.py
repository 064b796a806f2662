"""Gives an anonymous visitor's conversations to the user whom they sign in as."""

from ..models import Approval, Conversation, Session
from . import outcomes
from .calls import abandon_call
from .database import writing
from .hub import hub
from .locking import transition


def carry_over(anonymous_visitor: str, session: Session) -> None:
    for conversation_id in list(
        Conversation.objects.filter(visitor=anonymous_visitor).values_list("pk", flat=True)
    ):
        with transition(conversation_id) as t:
            conversation = t.conversation
            if conversation.visitor != anonymous_visitor:
                continue
            for call in t.open_calls:
                conversation.superseded |= not call.detached
                abandon_call(t, call, outcomes.SIGNED_IN)
            conversation.client_key = None  # the name belonged to the anonymous visitor
            conversation.visitor, conversation.user_id = session.visitor, session.user_id
    # Last, so that the old token can finish the job if this process dies above.
    with writing():
        Approval.objects.filter(visitor=anonymous_visitor).update(visitor=session.visitor, user=session.user)
        Session.objects.filter(visitor=anonymous_visitor).update(ended=True)
    hub.revocations += 1
