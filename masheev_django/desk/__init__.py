"""What staff do with a conversation. The admin calls these, and so can a site's own code.

None checks a permission. `by` is the user who acts, or `None` for the site itself. `seen` is the
conversation's `desk_version` as they last saw it, and keeps them from undoing what has happened since.
A refusal raises `MasheevError`, and changes nothing.
"""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from .. import engine
from ..errors import BadInput
from ..models import Conversation, Message, Note, ToolCall

__all__ = [
    "assign",
    "draft_reply",
    "hand_back",
    "mark_checked",
    "note",
    "reply",
    "resolve",
    "take_over",
    "waiting",
]

_Conversation = Conversation | UUID | str


def reply(
    conversation: _Conversation,
    *,
    by: Any,
    text: str,
    seen: int | None = None,
    key: str = "",
    origin: str = "",
) -> Message:
    """Writes to the visitor, and takes the conversation over. The same text and `key` are stored once.

    `origin`, such as `https://shop.example`, is for the link in a mail if the inbox names no site address.
    """
    return engine.run_command(engine.reply_as_staff, _id(conversation), _user(by), text, seen, key, origin)


def note(conversation: _Conversation, *, by: Any, text: str, key: str = "") -> Note:
    """Stores text that only staff can read."""
    return engine.run_command(engine.add_note, _id(conversation), _user(by), text, key)


def assign(conversation: _Conversation, *, by: Any, to: Any, seen: int | None = None) -> None:
    """Says who looks after the conversation. `None` is nobody."""
    engine.run_command(engine.assign, _id(conversation), _user(by), _user(to), seen)


def take_over(conversation: _Conversation, *, by: Any, seen: int | None = None) -> None:
    """Silences the assistant, and assigns the conversation to `by`."""
    engine.run_command(engine.take_over, _id(conversation), _user(by), seen)


def hand_back(conversation: _Conversation, *, by: Any, seen: int | None = None) -> None:
    """Lets the assistant answer the visitor's next message."""
    engine.run_command(engine.hand_back, _id(conversation), _user(by), seen)


def resolve(conversation: _Conversation, *, by: Any, seen: int | None = None) -> None:
    """Marks the conversation as needing no reply, until the visitor writes again."""
    engine.run_command(engine.resolve, _id(conversation), _user(by), seen)


def mark_checked(call: ToolCall | UUID | str, *, by: Any) -> None:
    """Takes a call whose outcome is unknown off the queue."""
    engine.run_command(engine.mark_checked, _id(call), _user(by))


def draft_reply(conversation: _Conversation, *, by: Any) -> str:
    """Returns the model's suggestion for a reply. It runs no tool, reads no note, and sends nothing."""
    _user(by)
    return engine.run_with_worker(lambda: engine.draft_reply(_id(conversation)))


def waiting() -> QuerySet[Conversation]:
    """Returns the handoffs, unanswered follow-ups and unchecked unknown outcomes, oldest first."""
    return Conversation.objects.filter(needs_person_since__isnull=False).order_by("needs_person_since")


def _id(row: Conversation | ToolCall | UUID | str) -> UUID:
    try:
        return UUID(str(getattr(row, "pk", row)))
    except ValueError:
        raise BadInput("bad_id", f"{str(row)[:50]!r} is not an id.") from None


def _user(user: Any) -> Any:
    """Loads a lazy `request.user` here, since the site's code must not run on the engine's threads."""
    if user is not None and getattr(user, "pk", None) is None:
        raise BadInput("not_a_user", "Staff are given as a saved user, or as None.")
    return user
