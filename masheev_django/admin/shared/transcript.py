"""Loads a conversation for staff to read, in a fixed number of queries."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.utils.translation import gettext

from ...documents.preparing import is_link
from ...models import Approval, CallState, Conversation, DeskEvent, Event, Message, Note, ToolCall
from .formatting import argument_list, as_text, number, visitor_name

PAGE_MESSAGES = 100
_RESULT_CHARS = 10_000
_PAGE_ASIDES = 200  # of notes, and of desk events


@dataclass
class TranscriptCall:
    call: ToolCall
    approvals: list[Approval]
    outcome: CallState
    needs_check: bool
    results: list[tuple[str, str]]

    @property
    def arguments(self) -> list[tuple[str, str]]:
        return argument_list(self.call.arguments)


@dataclass
class Entry:
    message: Message
    calls: list[TranscriptCall]
    failures: list[dict[str, Any]] = field(default_factory=list)  # of the turn that ends here
    asides: list[Note | DeskEvent] = field(default_factory=list)  # that stand before it

    @property
    def page(self) -> dict[str, Any] | None:
        """A visitor can send any address, so it is shown as text and never linked."""
        page = next((part for part in self.message.parts if part["type"] == "page"), None)
        return page and {**page, "context": as_text(page["context"]) if "context" in page else ""}

    @property
    def sources(self) -> list[dict[str, Any]]:
        cited = (part for part in self.message.parts if part["type"] == "source")
        return [{**part, "link": part["url"] if is_link(part["url"]) else ""} for part in cited]


class Transcript:
    """One page of a conversation: the latest messages, or those before the request's `before`."""

    def __init__(
        self,
        request: HttpRequest,
        conversation: Conversation,
        *,
        with_notes: bool = True,
        also_shown: object = None,
    ) -> None:
        self.conversation = conversation
        self.visitor = visitor_name(conversation)
        self.revision = revision(conversation, also_shown)
        before = request.GET.get("before", "")
        self.is_latest = not (before.isdecimal() and len(before) < 10)
        self.before = "" if self.is_latest else before
        messages = Message.objects.filter(conversation=conversation)
        if not self.is_latest:
            messages = messages.filter(position__lt=int(before))
        newest_first = messages.order_by(F("position").desc(nulls_first=True), "-created_at")
        page = list(newest_first.select_related("author").defer("provider_data")[: PAGE_MESSAGES + 1])[::-1]
        self.earlier = page[1].position if len(page) > PAGE_MESSAGES else None
        page = page[-PAGE_MESSAGES:]
        calls = _calls_by_message(conversation, page)
        self.entries = [Entry(message, calls[message.pk]) for message in page]
        if conversation.has_failure:
            self._add_failures()
        self.last_asides: list[Note | DeskEvent] = []
        self._add_asides([DeskEvent, Note] if with_notes else [DeskEvent])

    def _add_asides(self, models: list[Any]) -> None:
        span = {"position__gte": self.earlier or 0, **({"position__lt": self.before} if self.before else {})}
        asides = [
            aside
            for model in models
            for aside in model.objects.filter(conversation=self.conversation, **span).reverse()[
                :_PAGE_ASIDES
            ][::-1]
        ]
        by_position = {entry.message.position: entry.asides for entry in self.entries}
        for aside in sorted(asides, key=lambda aside: aside.created_at):
            by_position.get(aside.position, self.last_asides).append(aside)

    def _add_failures(self) -> None:
        last_of_turn = {entry.message.turn_id: entry for entry in self.entries if entry.message.turn_id}
        failed = Event.objects.filter(
            conversation=self.conversation, ends_turn__in=last_of_turn, frame__status="error"
        )
        for turn_id, frame in failed.order_by("seq").values_list("ends_turn", "frame"):
            assert turn_id
            last_of_turn[turn_id].failures.append(frame["error"])


def revision(conversation: Conversation, also_shown: object = None) -> str:
    """Returns a string that changes whenever the transcript does, or what is shown beside it."""
    beside = zlib.crc32(repr(also_shown).encode())
    return f"{conversation.version}.{conversation.seq}.{len(conversation.draft)}.{beside}"


def render_if_changed(
    request: HttpRequest,
    conversation: Conversation,
    render: Callable[[], HttpResponse],
    also_shown: object = None,
) -> HttpResponse:
    """Renders the transcript, or answers 204 if the polling page already has this revision."""
    is_current = request.GET.get("seen") == revision(conversation, also_shown)
    response = HttpResponse(status=204) if is_current else render()
    response["X-CSRFToken"] = get_token(request)  # the page's own is void after a new sign-in
    return response


def _calls_by_message(
    conversation: Conversation, messages: list[Message]
) -> dict[UUID, list[TranscriptCall]]:
    approvals = defaultdict(list)
    for approval in Approval.objects.filter(conversation=conversation).order_by("created_at"):
        approvals[approval.call_id].append(approval)
    positions = [message.position for message in messages if message.position is not None]
    span = (min(positions, default=0), max(positions, default=0))
    by_message = defaultdict(list)
    for call in ToolCall.objects.filter(conversation=conversation, position__range=span).iterator(20):
        by_message[call.message_id].append(
            TranscriptCall(
                call, approvals[call.pk], CallState(call.outcome), call.needs_check, _take_results(call)
            )
        )
    return by_message


def _take_results(call: ToolCall) -> list[tuple[str, str]]:
    """Returns what is shown of a call's results, and drops the rest: a page's calls may hold over 100 MB."""
    result, late = call.result or {}, call.late_result
    call.result = call.late_result = None
    parts = {
        gettext("Error"): None if late else result.get("error"),
        gettext("Result"): result.get("data"),
        gettext("Shown to the visitor"): result.get("components"),
        gettext("Page events"): result.get("events"),
        gettext("Led to the page"): result.get("page"),
        gettext("Late result"): late,
    }
    return [(label, _shortened(as_text(value))) for label, value in parts.items() if value is not None]


def _shortened(text: str) -> str:
    if (over := len(text) - _RESULT_CHARS) <= 0:
        return text
    rest = gettext("… and %(count)s more characters, which an export includes.") % {"count": number(over)}
    return f"{text[:_RESULT_CHARS]}\n{rest}"
