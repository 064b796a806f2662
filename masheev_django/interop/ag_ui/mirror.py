"""What the client's list of messages holds, and the events that add to it. Nothing is sent twice."""

from collections.abc import Iterator
from typing import Any

from ag_ui import core as ag

from ...tools.json_values import json_text
from .intake import result_id

Events = Iterator[ag.BaseEvent]


class Mirror:
    def __init__(self, messages: list[ag.Message]) -> None:
        self._messages = {message.id: message for message in messages}
        self._calls = {
            call.id
            for message in messages
            if isinstance(message, ag.AssistantMessage)
            for call in message.tool_calls or ()
        }
        self._results = {message.tool_call_id for message in messages if isinstance(message, ag.ToolMessage)}
        self._writing: str | None = None

    def write(self, message_id: str, text: str, offset: int = 0, name: str | None = None) -> Events:
        """`text` starts at `offset`. After a dropped stream the client already has the first part."""
        message = self._messages.get(message_id) or ag.AssistantMessage(id=message_id, name=name)
        if not isinstance(message, ag.AssistantMessage):
            return
        held = message.content or ""
        if not (rest := text[max(len(held) - offset, 0) :]):
            return
        if self._writing != message_id:
            yield from self.end_text()
            self._writing, self._messages[message_id] = message_id, message
            yield ag.TextMessageStartEvent(message_id=message_id, role="assistant", name=name)
        message.content = held + rest
        yield ag.TextMessageContentEvent(message_id=message_id, delta=rest)

    def cite(self, message_id: str, sources: list[dict[str, Any]]) -> Events:
        """Ends a message with its sources. A client adds an event's metadata to the event's message."""
        message = self._messages.get(message_id)
        if not isinstance(message, ag.AssistantMessage) or "sources" in (message.metadata or {}):
            return
        if self._writing != message_id:  # the stream was dropped after the last of its text
            yield from self.end_text()
            yield ag.TextMessageStartEvent(message_id=message_id, role="assistant")
        self._writing, message.metadata = None, (message.metadata or {}) | {"sources": sources}
        yield ag.TextMessageEndEvent(message_id=message_id, metadata={"sources": sources})

    def end_text(self) -> Events:
        if message_id := self._writing:
            self._writing = None
            yield ag.TextMessageEndEvent(message_id=message_id)

    def discard(self, message_id: str) -> Events:
        """A snapshot is AG-UI's only way to take a message back."""
        if self._messages.pop(message_id, None):
            yield from self.end_text()
            yield ag.MessagesSnapshotEvent(messages=[each.model_copy() for each in self._messages.values()])

    def call(self, call_id: str, name: str, arguments: dict[str, Any]) -> Events:
        if call_id in self._calls:
            return
        self._calls.add(call_id)
        function = ag.FunctionCall(name=name, arguments=json_text(arguments))
        call = ag.ToolCall(id=call_id, function=function)
        self._messages[call_id] = ag.AssistantMessage(id=call_id, tool_calls=[call])
        yield ag.ToolCallStartEvent(tool_call_id=call_id, tool_call_name=name, parent_message_id=call_id)
        yield ag.ToolCallArgsEvent(tool_call_id=call_id, delta=function.arguments)
        yield ag.ToolCallEndEvent(tool_call_id=call_id)

    def result(self, call_id: str, shown: dict[str, Any]) -> Events:
        if call_id in self._results:
            return
        self._results.add(call_id)
        message = ag.ToolMessage(id=result_id(call_id), tool_call_id=call_id, content=json_text(shown))
        self._messages[message.id] = message
        yield ag.ToolCallResultEvent(
            message_id=message.id, tool_call_id=call_id, content=message.content, role="tool"
        )
