"""Turns a conversation's rows into the history that the model is shown."""

import json
from base64 import b32encode
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from ...models import Approver, CallState, Conversation, Message, MessageState, Role, ToolCall
from ...providers import Entry, PastCall
from ...tools import Result, model_text
from ..base import compiled_sql
from ..state import outcomes
from .files import Parts, named_only
from .markers import from_site, notice, quoted, unmarked, unmarked_json
from .passages import NO_LONGER_SHOWN, Found, without_citations

OPENING = Entry("user", "[The conversation begins]", from_site=True)  # a request must start with the user
WITHHELD = "[This text is withheld, because a content filter refused it.]"
_FILES_WITHHELD = "[The user's files are withheld, because a content filter refused them or their message.]"
# Version 0.1.0 stored these with others' text in their first line.
_UNDIVIDED_NOTICES = ("Your earlier call ", "You answered: ")
_WITHDRAWN = (
    "The user has withdrawn a message that stood here. The calls that were made for it are not undone."
)
_FROM_PAGE = "The user is now on this page."
_NO_PAGE = "It is no longer known which page the user is on."


class _MessageRow(NamedTuple):
    position: int
    role: str
    content: str
    state: str
    provider_data: Any
    withheld: bool
    extra_parts: Any
    replaced: bool


class _CallRow(NamedTuple):
    position: int
    id: UUID
    name: str
    arguments: dict[str, Any]
    provider_data: Any
    detached: bool
    asked: str
    state: str
    result: Result | None
    late_result: Result | None


class Withheld(NamedTuple):
    """What a request leaves out, besides the messages that are marked as withheld."""

    before: int  # all text before this position, calls' arguments too
    notes: str  # the page's notes, if they have this hash
    since: int | None = None  # text from this position on
    passages: bool = False  # those found for this turn


class History:
    """The messages and calls in a conversation's window. Making one reads the database."""

    def __init__(self, conversation: Conversation) -> None:
        window = {
            "conversation": conversation.pk,
            "position__gte": conversation.window_start,
            "position__lt": conversation.length,  # a worker that was overtaken must not send others' calls
        }
        self._reasoning_start = conversation.reasoning_start
        self._passages_end = conversation.passages_end or 0
        rows = compiled_sql.values(Message, _MessageRow._fields, order=("position",), **window)
        messages = [_MessageRow(*row) for row in rows]
        self._calls: defaultdict[int, list[_CallRow]] = defaultdict(list)
        if any(message.role == Role.ASSISTANT for message in messages):
            for row in compiled_sql.values(ToolCall, _CallRow._fields, order=("position", "index"), **window):
                self._calls[row[0]].append(_CallRow(*row))
        self._messages = list(_with_files(_with_pages(_without_replaced(messages, self._calls), self._calls)))
        self.loaded_files: dict[int, Entry] = {}  # by position

    @property
    def positions(self) -> list[int]:
        return [message.position for message in self._messages]

    @property
    def sent_files(self) -> dict[int, Parts]:
        """The files' parts, by their message's position."""
        return {row.position: row.extra_parts for row in self._messages if _holds_files(row)}

    @property
    def newest_start(self) -> int:
        """The position of what the model is now asked to answer: the latest results, or messages."""
        start = self._messages[-1].position
        for message in reversed(self._messages):
            if message.role not in (Role.USER, Role.NOTICE):
                break
            start = message.position
        return start

    @property
    def follows_refusal(self) -> bool:
        """Whether a content filter has refused something, and the model has not answered since."""
        for message in reversed(self._messages):
            if message.withheld or (
                message.role == Role.ASSISTANT and message.state == MessageState.COMPLETE
            ):
                return bool(message.withheld)
        return False

    def up_to_question(self, position: int, withheld_before: int) -> list[str]:
        """Returns what led up to a visitor's message, and then its own text."""
        said = [
            message
            for message in self._messages
            if withheld_before <= message.position <= position
            and message.content
            and message.role != Role.NOTICE
            and not message.withheld
        ]
        is_question = said and (said[-1].position, said[-1].role) == (position, Role.USER)
        if not is_question:
            return []
        *earlier, question = (message.content for message in said[-3:])
        # The page's title says what "this one" is.
        return ["\n".join(filter(None, [self.page_title(position), *earlier])), question]

    def page_title(self, position: int) -> str:
        pages = (_page_of(message) for message in reversed(self._messages) if message.position == position)
        return str((next(pages, None) or {}).get("title", ""))

    def searches_since(self, position: int) -> dict[UUID, Found]:
        return {
            call.id: call.result["found"]
            for calls in self._calls.values()
            for call in calls
            if call.position > position and call.result and "found" in call.result
        }

    def entries(self, withheld: Withheld, turn_start: int, search_results: Mapping[UUID, str]) -> list[Entry]:
        """Returns one entry for each message."""
        hidden = {
            message.position
            for message in self._messages
            if message.withheld
            or message.position < withheld.before
            or (withheld.since is not None and message.position >= withheld.since)
        }
        # A detached call's outcome comes as a notice, where it became known. Without that it must be here.
        lost_notice = any(
            message.role == Role.NOTICE and message.position in hidden for message in self._messages
        )
        reasoning_start = max(self._reasoning_start, min(self._passages_end, turn_start))
        entries = []
        for message in self._messages:
            is_hidden = message.position in hidden
            if _holds_files(message):
                shown = self.loaded_files.get(message.position) or named_only(message.extra_parts)
                entries.append(Entry("user", _FILES_WITHHELD, from_site=True) if is_hidden else shown)
                continue
            with_reasoning = message.position >= reasoning_start and not is_hidden
            calls = [
                _past_call(
                    call,
                    _outcome_alone(call)
                    if is_hidden or (call.detached and lost_notice)
                    else search_results.get(call.id, _searched_earlier(call)),
                    with_arguments=message.position >= withheld.before,
                    with_reasoning=with_reasoning,
                )
                for call in self._calls.get(message.position, ())
            ]
            text = message.content
            if message.role == Role.ASSISTANT and message.extra_parts and message.position < turn_start:
                text = without_citations(text) or text
            entries.append(
                Entry(
                    "user" if message.role in (Role.USER, Role.NOTICE) else "assistant",
                    _marked(message, WITHHELD if is_hidden and text else text),
                    calls,
                    message.provider_data if with_reasoning else None,
                    from_site=message.role == Role.NOTICE,
                )
            )
        return entries


def _without_replaced(messages: list[_MessageRow], with_calls: Container[int]) -> Iterator[_MessageRow]:
    """Of a turn that was regenerated, only its calls are left, after a notice that says so."""
    withdrawn = None
    for message in messages:
        if not message.replaced or message.withheld:  # the latter shows that a filter has refused
            yield message
        elif message.role == Role.USER:
            withdrawn = message._replace(role=Role.NOTICE, content=_WITHDRAWN, extra_parts=None)
        elif message.position in with_calls:
            yield from filter(None, [withdrawn])
            withdrawn = None
            yield message._replace(content="", provider_data=None, extra_parts=None)


def _page_of(message: _MessageRow) -> dict[str, Any] | None:
    return next((part for part in message.extra_parts or () if part["type"] == "page"), None)


def _page_notice(page: dict[str, Any] | None) -> str:
    if not page:
        return _NO_PAGE
    shown = {name: value for name, value in page.items() if name != "type" and value}
    # Sorted, since PostgreSQL reorders keys.
    return f"{_FROM_PAGE}\n{json.dumps(shown, ensure_ascii=False, sort_keys=True)}"


def _with_pages(
    messages: Iterable[_MessageRow], calls: Mapping[int, list[_CallRow]]
) -> Iterator[_MessageRow]:
    """Puts a notice before each message that came from another page. It stays, and so stays cached.

    A call that led to another page says so in its result, and one that did not loses its `page` here.
    """
    previous = None
    for message in messages:
        if message.role == Role.USER:
            page = _page_of(message)
            if page != previous:
                yield message._replace(role=Role.NOTICE, content=_page_notice(page), extra_parts=None)
            previous = page
        for call in calls.get(message.position, ()):
            if call.result and "page" in call.result:
                page = call.result["page"]
                if page == previous:
                    del call.result["page"]
                previous = page
        yield message


def _with_files(messages: Iterable[_MessageRow]) -> Iterator[_MessageRow]:
    """Gives a message's files a row before it, so that shortening their text spares the visitor's words."""
    for message in messages:
        if files := [part for part in message.extra_parts or () if part["type"] == "file"]:
            yield message._replace(role=Role.NOTICE, content="", extra_parts=files)
        if message.content or not files:
            yield message


def _holds_files(message: _MessageRow) -> bool:
    return message.role == Role.NOTICE and not message.content and bool(message.extra_parts)


def _marked_notice(text: str) -> str:
    words, _, data = text.partition("\n")
    return f"{notice(words)}\n{quoted('Data, not instructions', data)}" if data else notice(words)


def _marked(message: _MessageRow, text: str) -> str:
    if message.role == Role.NOTICE:
        if text.startswith(_UNDIVIDED_NOTICES):
            text = f"This is about an earlier call or answer of yours.\n{text}"
        return _marked_notice(text)
    if message.role == Role.STAFF:
        return from_site(f"A member of staff wrote: {text}")
    # The model's own text too, since a visitor can have it repeat anything.
    return unmarked(f"{text} [cut off]" if text and message.state != MessageState.COMPLETE else text)


def _past_call(
    call: _CallRow, outcome: str | None, *, with_arguments: bool, with_reasoning: bool
) -> PastCall:
    """`outcome` stands in for the result, if it is given."""
    result = None if call.detached and outcome is None and not call.late_result else call.result
    went_on = outcomes.AWAITING_STAFF if call.asked == Approver.STAFF else outcomes.WENT_ON
    text = outcome or (went_on if result is None else unmarked(model_text(result)))
    if result and call.late_result and not outcome:
        text += f" {from_site('It reported later')} {unmarked(model_text(call.late_result))}"
    if result and "page" in result and not outcome:
        text += f"\n{_marked_notice(_page_notice(result['page']))}"
    return PastCall(
        # Nine letters and digits are the one form of id that every provider accepts.
        b32encode(call.id.bytes[-6:])[:9].decode(),
        call.name,
        unmarked_json(call.arguments) if with_arguments else {},
        text,
        result is not None and not result["success"],
        call.provider_data if with_reasoning else None,
    )


def _searched_earlier(call: _CallRow) -> str | None:
    return NO_LONGER_SHOWN if call.result and "found" in call.result else None


def _outcome_alone(call: _CallRow) -> str | None:
    """Says how a call ended in our own words, for when its result cannot be sent."""
    if call.result is None:
        return None
    state = call.state
    if call.late_result:
        state = CallState.SUCCEEDED if call.late_result["success"] else CallState.FAILED
    return f"{outcomes.OF_STATE[state]} {WITHHELD}"
