"""Records whether the assistant or a person has a conversation."""

from ... import signals
from ...models import Conversation, Handoff
from ...protocol.server_frames import HandoffChanged
from .base import Transition


def ask_for_a_person(t: Transition) -> None:
    """Marks the conversation as waiting for staff, unless it waits for them or is theirs already."""
    if t.conversation.handoff == Handoff.NONE:
        set_handoff(t, Handoff.REQUESTED)
        t.signal(signals.handoff_requested, Conversation, conversation=t.conversation)


def set_handoff(t: Transition, state: Handoff) -> None:
    if t.conversation.handoff != state:
        t.conversation.handoff = state
        t.emit(HandoffChanged.model_validate({"state": str(state)}))
