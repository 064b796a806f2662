"""Takes what a visitor does with a conversation: start it, write in it, stop, retry and rate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Case, TextField, Value, When
from django.utils.text import Truncator, format_lazy
from django.utils.translation import gettext_lazy as _
from pydantic_core import to_json

from ...conf import exceeds, limits
from ...errors import BadInput, Conflict, Forbidden, NotFound, TooLarge, TooMany
from ...models import Conversation, Handoff, Message, MessageState, Role, Session, Status
from ...protocol.client_frames import NewMessage
from ...protocol.http import EarlierMessage
from ...protocol.server_frames import MessageDiscarded, MessageRated
from ...text import storable
from ...tools import IN_PROCESS, check_schema, parse_client_tools
from ..attachments.sending import file_parts
from ..base import compiled_sql
from ..base.hub import Commit
from ..base.threads import DATABASE_DOWN
from ..limits import budget, rates, storage, usage
from ..limits.shares import BudgetSpent
from ..state import outcomes
from ..state.base import Transition
from ..state.handoff import note_visitor_message
from ..state.transition import transition
from ..state.turns import run_turn, stop_turn
from ..toolsets.client import check_tools_fit, record_client_tools
from .page_context import page_parts
from .page_instructions import checked_instructions

_BYTES_PER_ROW = 500  # what a message and its event take beside the text


class Receipt(NamedTuple):
    """Says which turn an input went to."""

    conversation_id: UUID
    turn_id: UUID | None
    repeated: bool = False
    first_commit: Commit | None = None  # if it started the conversation


def checked_text(content: str, *, may_be_empty: bool = False) -> str:
    """Returns a message's text ready to store, or refuses it as empty or too long."""
    if exceeds(len(content), limit := limits().message_chars):
        message = format_lazy(_("A message may have at most {limit} characters."), limit=limit)
        raise TooLarge("message_too_long", message)
    if not content.strip():
        if may_be_empty:
            return ""
        raise BadInput("empty_message", _("The message is empty."))
    return storable(content)


def check_consent(session: Session, consented: bool | None) -> None:
    """Refuses a page that has not asked, since it was loaded before the inbox required it."""
    if consented is False and session.inbox.require_consent:
        raise Forbidden("consent_required", _("Please agree first."))


def start_conversation(
    session: Session,
    message: NewMessage | None = None,
    *,
    earlier: Sequence[EarlierMessage] = (),
    name: str = "",
    instructions: str | None = None,
    is_trial: bool = False,
) -> Receipt:
    """Makes a conversation.

    `name` is the client's own id for it: if that is taken, the message goes there.
    """
    if message and message.client_message_id and not name:
        name = f"{message.client_message_id}\n{message.content}"
    if session.api_key_id is None and any(entry.role != "user" for entry in earlier):
        raise BadInput("role_not_allowed", "Only an API key may send messages whose role is not 'user'.")
    texts = [(Role(entry.role), checked_text(entry.content)) for entry in earlier]
    fields = _message_fields(session, message, instructions) if message else None
    conversation = Conversation(
        inbox_id=session.inbox_id,
        visitor=session.visitor,
        user_id=session.user_id,
        context=session.context,
        context_key=session.context_key,
        client_key=Conversation.client_key_for(session, name) if name else None,
        is_trial=is_trial,
    )
    size = _stored_bytes(fields, *(text for role, text in texts))
    try:
        with transition(conversation, session) as t:
            if texts or fields:
                _admit_message(t, session, size)
            else:
                rates.count_small_action(session.visitor)
            for role, text in texts:
                t.store_message(role, text)
            turn_id = _enqueue(t, session, fields) if fields else None
    except (IntegrityError, TooMany, NotFound) as error:  # a repeat is free, and its files are taken
        if not (name and (existing := find_conversation_by_name(session, name))):
            if isinstance(error, BudgetSpent):
                budget.report_refusal(session.inbox, error)
            raise
        if message:
            return send_message(session, existing, message, instructions=instructions)
        return Receipt(existing, None, repeated=True)
    with suppress(*DATABASE_DOWN):  # it is stored, so its sender must not hear otherwise
        usage.record_conversation(session.inbox_id)
        storage.MESSAGES.record_stored(session, size)
    return Receipt(conversation.pk, turn_id, first_commit=t.commit)


def find_conversation_by_name(session: Session, name: str) -> UUID | None:
    found = compiled_sql.values(Conversation, ("id",), client_key=Conversation.client_key_for(session, name))
    return found[0][0] if found else None


def send_message(
    session: Session, conversation_id: UUID, message: NewMessage, *, instructions: str | None = None
) -> Receipt:
    """Stores a visitor's message. `instructions` are for its turn alone, and as untrusted as a page's."""
    return store_in_conversation(session, conversation_id, _message_fields(session, message, instructions))


def store_in_conversation(
    session: Session,
    conversation_id: UUID,
    fields: dict[str, Any],
    prepare: Callable[[Transition], dict[str, Any]] = lambda t: {},
) -> Receipt:
    """Stores a message once, however often it is sent. `prepare` runs first, and gives any missing fields."""
    with _reporting_refusal(session), transition(conversation_id, session) as t:
        if client_id := fields["client_id"]:
            sent = compiled_sql.find(Message, conversation=conversation_id, client_id=client_id)
            if sent and _differs(sent, fields):
                raise Conflict("message_id_reused", "This clientMessageId was used for a different message.")
            if sent:
                return Receipt(conversation_id, sent.pk, repeated=True)
        fields = prepare(t) | fields
        _admit_message(t, session, size := _stored_bytes(fields))
        turn_id = _enqueue(t, session, fields)
    with suppress(*DATABASE_DOWN):
        storage.MESSAGES.record_stored(session, size)
    return Receipt(conversation_id, turn_id)


def request_stop(session: Session, conversation_id: UUID) -> Receipt:
    """Stops the turn that is under way, if there is one."""
    with transition(conversation_id, session) as t:
        receipt = Receipt(conversation_id, t.conversation.turn_id, repeated=not t.conversation.in_turn)
        stop_turn(t, outcomes.STOPPED)
        return receipt


def retry_turn(session: Session, conversation_id: UUID, consented: bool | None = None) -> Receipt:
    """Asks the model again after an error. Calls that already ran keep their results."""
    check_consent(session, consented)
    with _reporting_refusal(session), transition(conversation_id, session) as t:
        conversation = t.conversation
        if conversation.status != Status.ERROR or conversation.handoff != Handoff.NONE:
            return Receipt(conversation_id, conversation.turn_id, repeated=True)
        _admit_message(t, session)
        partial = Message.objects.filter(state=MessageState.INCOMPLETE, calls=None)
        if t.turn.reply_id and partial.filter(pk=t.turn.reply_id).delete()[0]:
            t.emit(MessageDiscarded(message_id=t.turn.reply_id))
            t.turn.reply_id = None
        t.turn.session_id, t.turn.crash_count, t.turn.correction_count = session.pk, 0, 0
        run_turn(t)
        return Receipt(conversation_id, conversation.turn_id)


def rate_message(
    session: Session, conversation_id: UUID, message_id: UUID, rating: str | None, comment: str | None = None
) -> None:
    rates.count_small_action(session.visitor)
    with transition(conversation_id, session) as t:
        answers = Message.objects.filter(conversation=conversation_id, role__in=(Role.ASSISTANT, Role.STAFF))
        # A comment explains one rating, and goes with it.
        kept = Case(
            When(rating=rating or "", then="rating_comment"), default=Value(""), output_field=TextField()
        )
        said = storable(comment.strip()) if rating and comment is not None else kept
        if not answers.filter(pk=message_id).update(rating=rating or "", rating_comment=said):
            raise NotFound("unknown_message", "There is no such answer in this conversation.")
        t.conversation.has_thumbs_down = answers.filter(rating="down").exists()
        t.emit(MessageRated.model_validate({"message_id": message_id, "rating": rating}))


@contextmanager
def _reporting_refusal(session: Session) -> Iterator[None]:
    try:
        yield
    except BudgetSpent as refusal:
        budget.report_refusal(session.inbox, refusal)
        raise


def _stored_bytes(fields: dict[str, Any] | None, *earlier: str) -> int:
    parts = [
        *earlier,
        *([(fields["content"], fields["turn_options"], fields["extra_parts"])] if fields else []),
    ]
    return sum(len(to_json(part)) + _BYTES_PER_ROW for part in parts)


def _admit_message(t: Transition, session: Session, size: int = 0) -> None:
    if t.conversation.handoff == Handoff.NONE:
        budget.check_budget_left(session)
    if session.visit.get("authenticator") != IN_PROCESS:
        rates.count_message(session.visitor)
    storage.admit_message(session, size)


def _message_fields(session: Session, message: NewMessage, instructions: str | None) -> dict[str, Any]:
    check_consent(session, message.consented)
    content = checked_text(message.content, may_be_empty=bool(message.attachments))
    tools = parse_client_tools(message.client_tools or [])
    together = {tool["name"]: tool for tool in (*session.tools, *tools)}
    if exceeds(len(together), limit := limits().client_tools):
        raise BadInput(
            "too_many_tools", f"A session and its message may have at most {limit} tools together."
        )
    if (schema := message.response_schema) is not None:
        schema = check_schema(schema, "responseSchema")
    check_tools_fit(list(together.values()), schema)
    options = {
        "language": session.visit.get("language"),
        "by_key": True if session.api_key_id else None,
        "tools": tools,
        "instructions": checked_instructions(instructions),
        "response_schema": schema,
    }
    record_client_tools(session.inbox, tools)
    return {
        "content": content,
        "extra_parts": page_parts(session.inbox, message.page),
        "attachments": message.attachments or [],
        "client_id": message.client_message_id or None,
        "session_id": session.pk,
        "turn_options": {name: value for name, value in options.items() if value not in (None, "", [])},
    }


def _differs(sent: Message, fields: dict[str, Any]) -> bool:
    files = {UUID(part["id"]) for part in sent.files}
    return sent.content != fields.get("content", sent.content) or files != {*fields.get("attachments", files)}


def _enqueue(t: Transition, session: Session, fields: dict[str, Any]) -> UUID:
    fields = dict(fields)
    if files := file_parts(session, t.conversation, fields.pop("attachments", ())):
        fields["extra_parts"] = [*(fields["extra_parts"] or ()), *files]
    if not t.conversation.title:
        text = fields["content"] or fields["extra_parts"][-1]["name"]  # without text it has a file
        t.conversation.title = Truncator(" ".join(text[:400].split())).chars(80)[:100]
    note_visitor_message(t)
    return t.store_message(Role.USER, queued=True, **fields).pk
