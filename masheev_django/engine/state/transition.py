"""`transition`, the one way to change a conversation."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ...errors import NotFound
from ...models import Conversation, Session
from ..base import compiled_sql, current_worker
from ..base.db import after_commit, awaits_commit, write_transaction
from ..base.hub import Commit, hub
from ..base.threads import inline
from .advance import advance
from .base import Rows, Transition
from .recovery import apply_deadlines


def no_such_conversation() -> NotFound:
    return NotFound("unknown_conversation", _("There is no such conversation."))


def check_owner(conversation: Conversation, session: Session) -> None:
    if any(
        getattr(conversation, name) != getattr(session, name)
        for name in ("visitor", "inbox_id", "context_key")
    ):
        raise no_such_conversation()


@contextmanager
def transition(target: UUID | Conversation, owner: Session | None = None) -> Iterator[Transition]:
    """Locks a conversation, or inserts a new one, for one short transaction. An exception undoes it all."""
    with write_transaction():
        rows = Rows()
        if isinstance(target, Conversation):
            conversation = rows.add(target)
        else:
            conversation = rows.track(_lock(target))
            if owner:
                check_owner(conversation, owner)
        t = Transition(conversation, timezone.now(), rows)
        conversation.updated_at = t.now
        apply_deadlines(t)
        yield t
        advance(t)
        rows.flush()
    _announce(t, owner)


def tick(conversation_id: UUID) -> None:
    """Makes a transition with no input, which passes deadlines, recovers, and renews or takes the lease."""
    with transition(conversation_id):
        pass


def _lock(conversation_id: UUID) -> Conversation:
    conversation = compiled_sql.lock(Conversation, conversation_id, counter="version")
    if conversation is None:
        raise no_such_conversation()
    return conversation


def _announce(t: Transition, owner: Session | None) -> None:
    """Tells of a transition when it commits, which is later if the site has a transaction open."""
    commit = t.commit = Commit(t.conversation, t.events, t.open_calls, t.took_lease, t.loaded_turn, owner)
    worker = current_worker.get()
    if worker and inline.get() and awaits_commit():
        # The turn runs inside that transaction, so it cannot wait. Other readers will find nothing yet.
        hub.notify(t.conversation.pk)
        worker.on_commit(commit)
        worker = None

    def announce() -> None:
        # Before the worker hears of it, so that a turn's signals are sent in order.
        for report in t.after_commit:
            report()
        if t.events:
            hub.publish(commit)
        if worker:
            worker.on_commit(commit)

    after_commit(announce)
