"""Lets a site test its tools and conversations with no model and no network."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.contrib.sessions.backends.base import SessionBase
from django.core.files import File
from django.core.serializers.json import DjangoJSONEncoder

from . import engine
from .conf import ModelConfig
from .models import Conversation, Session, ToolCall
from .providers import ModelRequest, Provider, Reply, RequestedCall
from .tools import ToolResult, registry

Step = str | RequestedCall | Sequence[str | RequestedCall] | Exception | Callable[[ModelRequest], Any]


def call(name: str, /, **arguments: Any) -> RequestedCall:
    """A step in which the model calls a tool."""
    return RequestedCall(name, json.dumps(arguments, cls=DjangoJSONEncoder))


class ScriptedModel(Provider):
    """Answers each request with the next step.

    A step is text, a `call`, a list of those, an exception to raise, or a function from the request to any.
    """

    def __init__(self, *steps: Step) -> None:
        super().__init__(ModelConfig(provider="scripted", retries=0, inputs=frozenset({"image", "pdf"})))
        self.steps = deque(steps)
        self.requests: list[ModelRequest] = []
        self.ran_out = False

    @property
    def results(self) -> list[str]:
        """The tool results in the latest request, as the model read them."""
        return [past.result for entry in self.requests[-1].history for past in entry.calls]

    @property
    def offered(self) -> set[str]:
        """The names of the tools in the latest request."""
        return {spec.name for spec in self.requests[-1].tools}

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        self.requests.append(request)
        if not self.steps:
            self.ran_out = True
            return Reply()
        step = self.steps.popleft()
        step = step(request) if callable(step) else step
        if isinstance(step, Exception):
            raise step
        parts = [step] if isinstance(step, str | RequestedCall) else step
        for word in re.findall(r"\s*\S+|\s+", "".join(part for part in parts if isinstance(part, str))):
            on_text(word)
        return Reply([part for part in parts if isinstance(part, RequestedCall)])


@contextmanager
def scripted_model(*steps: Step) -> Iterator[ScriptedModel]:
    """Stands in for every model. Fails the test if the model was asked more often than it has steps."""
    model = ScriptedModel(*steps)
    engine.test_providers.append(model)
    try:
        yield model
    finally:
        engine.test_providers.remove(model)
    if model.ran_out:
        raise AssertionError(
            f"The model was asked {len(model.requests)} times, which is more than it has steps."
        )


def call_tool(
    name: str,
    arguments: dict[str, Any] | None = None,
    /,
    *,
    user: Any = None,
    inbox: str = "default",
    context: dict[str, Any] | None = None,
    session: SessionBase | None = None,
    host: str = "",
    **more_arguments: Any,
) -> ToolResult:
    """Runs one server tool as the model would: switch, permission, validation and all, but no approval.

    Give a Django `File` for a parameter that is an `Attachment`.
    """
    if registry.get(name) is None:
        raise LookupError(
            f"There is no tool {name!r}. There are: {', '.join(tool.name for tool in registry.all())}."
        )
    caller = engine.in_process_caller(user, context, session, host)
    opened, _ = engine.open_session(engine.find_inbox(inbox), caller)
    conversation = Conversation(
        inbox=opened.inbox, visitor=opened.visitor, user=opened.user, context=opened.context
    )
    given = {**(arguments or {}), **more_arguments}
    named = {key: _with_file_names(value, opened, conversation) for key, value in given.items()}
    written = call(name, **named).arguments
    unstored = ToolCall(name=name, arguments=json.loads(written), session_id=opened.pk)
    result = engine.run_without_approval(conversation, unstored)
    caller.reload_django_session()
    return ToolResult(**cast(dict[str, Any], result))


def _with_file_names(value: Any, session: Session, conversation: Conversation) -> Any:
    """Attaches each file to the conversation, as a visitor would have, and puts its name in its place."""
    if isinstance(value, list):
        return [_with_file_names(item, session, conversation) for item in value]
    if isinstance(value, dict):
        return {key: _with_file_names(item, session, conversation) for key, item in value.items()}
    if not isinstance(value, File):
        return value
    received = engine.receive_upload(session, value)
    uploaded = engine.run_with_worker(lambda: engine.store_upload(session, value.name or "", received))
    conversation.save()
    return engine.file_parts(session, conversation, [uploaded.id])[0]["name"]
