"""Searches an inbox's knowledge outside a conversation."""

from collections.abc import Sequence

from django.contrib.auth.models import AnonymousUser

from ...models import Conversation, Inbox
from ...models.session import session_store
from ...tools import ToolContext
from ..knowledge.access import Access
from ..knowledge.hits import Hit
from ..knowledge.search import search
from .sessions import Caller, user_visitor


def search_knowledge(
    inbox: Inbox, caller: Caller, query: str, history: Sequence[str] = (), limit: int = 5
) -> list[Hit]:
    """Finds what a turn would for this caller. `history` is the text of the messages before the question."""
    visitor = user_visitor(caller.user) if caller.user else ""
    ctx = ToolContext(
        user=caller.user or AnonymousUser(),
        session=session_store() if caller.django_session is None else caller.django_session,
        context=caller.context,
        inbox=inbox,
        conversation=Conversation(inbox=inbox, visitor=visitor, user=caller.user, context=caller.context),
        visit=caller.visit,
    )
    return search(Access(ctx), query, history, limit)
