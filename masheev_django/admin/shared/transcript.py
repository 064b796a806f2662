"""Loads a conversation for staff to read, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import F
from django.http import HttpRequest, HttpResponse

from ...documents.preparing import is_link
from ...models import Approval, Conversation, Event, Message, ToolCall
from .formatting import argument_list, as_text, visitor_name

PAGE_MESSAGES = 100
_RESULT_CHARS = 10_000


@dataclass
class TranscriptCall:
    call: ToolCall
    approvals: list[Approval]
    results: list[tuple[str, str]]

    @property
    def arguments(self) -> list[tuple[str, str]]:
        return argument_list(self.call.arguments)


@dataclass
class Entry:
    message: Message
    calls: list[TranscriptCall]
    failures: list[dict[str, Any]] = field(default_factory=list)  # of the turn that ends here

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

    def __init__(self, request: HttpRequest, conversation: Conversation) -> None:
        self.conversation = conversation
        self.visitor = visitor_name(conversation)
        self.revision = revision(conversation)
        before = request.GET.get("before", "")
        self.is_latest = not (before.isdecimal() and len(before) < 10)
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

    def _add_failures(self) -> None:
        last_of_turn = {entry.message.turn_id: entry for entry in self.entries if entry.message.turn_id}
        failed = Event.objects.filter(
            conversation=self.conversation, ends_turn__in=last_of_turn, frame__status="error"
        )
        for turn_id, frame in failed.order_by("seq").values_list("ends_turn", "frame"):
            assert turn_id
            last_of_turn[turn_id].failures.append(frame["error"])


def revision(conversation: Conversation) -> str:
    """Returns a string that changes whenever the transcript does."""
    return f"{conversation.version}.{conversation.seq}.{len(conversation.draft)}"


def render_if_changed(
    request: HttpRequest, conversation: Conversation, render: Callable[[], HttpResponse]
) -> HttpResponse:
    """Renders the transcript, or answers 204 if the polling page already has this revision."""
    return HttpResponse(status=204) if request.GET.get("seen") == revision(conversation) else render()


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
        by_message[call.message_id].append(TranscriptCall(call, approvals[call.pk], _take_results(call)))
    return by_message


def _take_results(call: ToolCall) -> list[tuple[str, str]]:
    """Returns what is shown of a call's results, and drops the rest: a page's calls may hold over 100 MB."""
    result, late = call.result or {}, call.late_result
    call.result = call.late_result = None
    parts = {
        "Error": result.get("error"),
        "Result": result.get("data"),
        "Shown to the visitor": result.get("components"),
        "Page events": result.get("events"),
        "Late result": late,
    }
    return [(label, _shortened(as_text(value))) for label, value in parts.items() if value is not None]


def _shortened(text: str) -> str:
    if (over := len(text) - _RESULT_CHARS) <= 0:
        return text
    return f"{text[:_RESULT_CHARS]}\n… and {over:,} more characters, which an export includes."
