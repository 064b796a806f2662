"""Answers the visitor's last message afresh, or an edit of it. Nothing that was done is undone."""

from uuid import UUID

from django.utils.translation import gettext_lazy as _

from ...errors import Conflict
from ...models import Handoff, Message, Role, Session
from ...protocol.http import Regeneration
from ...protocol.server_frames import MessageDiscarded
from ..state.base import Transition
from .messages import Receipt, check_consent, checked_text, store_in_conversation
from .page_context import page_parts


def regenerate(session: Session, conversation_id: UUID, asked: Regeneration) -> Receipt:
    """Replaces the latest turn's messages with a new message, which gets a turn of its own."""
    check_consent(session, asked.consented)
    fields = {"client_id": asked.client_message_id or None, "session_id": session.pk}
    given = {} if asked.content is None else {"content": checked_text(asked.content, may_be_empty=True)}
    page = page_parts(session.inbox, asked.page)

    def replace_turn(t: Transition) -> dict[str, object]:
        question = _replaceable(t, asked.turn_id)
        if asked.content is not None:
            checked_text(asked.content, may_be_empty=bool(question.files))
        turn = t.turn
        replaced = Message.objects.filter(conversation=conversation_id, position__gte=turn.position)
        for message_id in (
            replaced.exclude(role=Role.NOTICE)
            .exclude(content="", role=Role.ASSISTANT)
            .values_list("pk", flat=True)
        ):
            t.emit(MessageDiscarded(message_id=message_id))
        replaced.exclude(role=Role.NOTICE).update(replaced=True)
        options = {"replaces_from": turn.position} | turn.options  # an earlier regeneration's stands
        if options["replaces_from"] == 0:
            t.conversation.title = ""
        return {
            "content": question.content,
            "extra_parts": [*page, *question.files] if page else question.extra_parts,
            "turn_options": options,
        }

    return store_in_conversation(session, conversation_id, fields | given, replace_turn)


def _replaceable(t: Transition, turn_id: UUID | None) -> Message:
    """Returns the visitor's message that the latest turn answers, if nobody else has written since."""
    conversation = t.conversation
    if conversation.in_turn or t.queue:
        raise Conflict("turn_under_way", _("Please wait for the answer, or stop it first."))
    since = Message.objects.filter(conversation=conversation)
    question = since.filter(pk=conversation.turn_id, role=Role.USER).first() if conversation.turn_id else None
    if (
        question is None
        or turn_id not in (None, question.pk)
        or conversation.handoff != Handoff.NONE
        or since.filter(position__gt=question.position, role=Role.STAFF).exists()
    ):
        raise Conflict("cannot_regenerate", _("This message can no longer be changed."))
    return question
