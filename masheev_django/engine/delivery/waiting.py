"""Waits for a turn or for events, for doors that answer with one response."""

import asyncio
from contextlib import suppress
from uuid import UUID

from django.utils import timezone

from ...models import Session, Status
from ...protocol.http import EventsQuery
from ...protocol.shapes import Turn
from ..base import current_worker, identity
from ..base.hub import Listener, hub
from ..base.threads import DATABASE_DOWN, arun_db
from ..flows.client_calls import claim_client_calls, is_offered_to
from ..flows.queries import own_conversation, read_turn
from ..state.serializers import open_calls_of
from ..state.transition import tick
from .feed import Frame, follow_conversation

# Where no sweeper looks for other processes' changes, as in a script, a waiter looks for itself.
_LOOK_AGAIN_SECONDS = 2


def claim_and_read_turn(session: Session, conversation_id: UUID, turn_id: UUID | None) -> tuple[Turn, int]:
    """Reads a turn and the conversation's `seq`, first claiming the next client call for this session."""
    conversation = own_conversation(session, conversation_id)
    if (
        current_worker.get() is not current_worker.serving
        and (due := conversation.due_at)
        and due <= timezone.now()
    ):
        tick(conversation_id)  # there may be no sweeper anywhere to do it
        conversation = own_conversation(session, conversation_id)
    waits = conversation.status == Status.CLIENT_TOOL_CALL and turn_id in (None, conversation.turn_id)
    if waits and any(is_offered_to(session, call) for call in open_calls_of(conversation)):
        claim_client_calls(session.pk, conversation_id, one_at_a_time=True)
        conversation = own_conversation(session, conversation_id)
    return read_turn(session, conversation, turn_id), conversation.seq


async def wait_for_turn(
    session: Session, conversation_id: UUID, turn_id: UUID | None, seconds: float
) -> Turn:
    """Returns when the turn ends or pauses, or else as `running` after `seconds`."""
    loop = asyncio.get_running_loop()
    started, revocations = loop.time(), hub.revocations
    with hub.listen(conversation_id) as listener:
        listener.stale = False
        turn, listener.seq = await arun_db(claim_and_read_turn, session, conversation_id, turn_id)
        while turn.status == "running" and (left := started + seconds - loop.time()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _LOOK_AGAIN_SECONDS)):
                    if ending := await _until_it_may_have_paused(listener, turn.turn_id):
                        turn = ending
                        break
            listener.stale = False
            with suppress(*DATABASE_DOWN):
                turn, listener.seq = await arun_db(claim_and_read_turn, session, conversation_id, turn_id)
    if revocations != hub.revocations or loop.time() - started > _LOOK_AGAIN_SECONDS * 2:
        await arun_db(identity.reauthenticate, session.pk)
    return turn


async def _until_it_may_have_paused(listener: Listener, turn_id: UUID | None) -> Turn | None:
    """Returns the turn if it saw it end, which saves reading it."""
    while not listener.stale:
        while listener.commits:
            commit = listener.commits.popleft()
            if ending := next(
                (event for event in commit.events if turn_id and event.ends_turn == turn_id), None
            ):
                # It may be an earlier ending, if the turn has been tried again since.
                return Turn.model_validate(ending.frame) if commit.conversation.seq >= listener.seq else None
            if commit.conversation.status != Status.RUNNING or commit.conversation.turn_id != turn_id:
                return None
        await listener.wait()
    return None


async def wait_for_events(
    session: Session, conversation_id: UUID, query: EventsQuery
) -> tuple[list[Frame], int]:
    """Returns the frames after `query.after` as soon as there are any, and the conversation's `seq`."""
    deadline = asyncio.get_running_loop().time() + query.wait
    with follow_conversation(session, conversation_id, query.after, deltas=query.deltas) as feed:
        feed.sent = (str(query.draft_id), query.draft_end)
        while not (frames := await feed.poll()):
            try:
                async with asyncio.timeout_at(deadline):
                    await feed.wait()
            except TimeoutError:
                break
        return frames, max(feed.seq, feed.history_ends or 0)
