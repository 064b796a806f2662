"""Decides what to try after a model call has failed."""

import asyncio
import logging
import random
from dataclasses import replace

from ...conf import ModelConfig, exceeds
from ...providers import Entry, ModelRequest, ProviderError
from ...providers.schemas import tool_schema
from .leaving_files import files_in, without_files
from .room import Fitted, Room, StatedRoom, fit_request

logger = logging.getLogger("masheev.model")

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30
_MOST_SHRINKS = 6
_PLAIN_FORM = "without earlier reasoning or an enforced schema, and with simple tool schemas"


class Attempts:
    """One alias's attempts at one request. Each refusal makes the next attempt smaller or plainer."""

    def __init__(self, alias: str, model: ModelConfig, request: ModelRequest, keep_from: int) -> None:
        self.alias = alias
        self.dropped_tools: list[str] = []
        self.refused_files: list[str] = []  # the ids of those that the service would not take
        self._model = model
        self._stated: StatedRoom = model.learned.setdefault("room", StatedRoom())
        self._request = request
        if files_in(request.history):
            readable = without_files(request.history, lambda file: file.kind not in model.inputs)
            self._request = replace(request, history=readable)
        self._keep_from = keep_from
        self._room = Room.of(model, self._stated)
        self._simplified_tools: set[str] = set()
        self._retries = self._shrinks = 0
        self._has_dropped_files = False

    def limit_input(self, tokens: int | None) -> None:
        self._room = self._room.within(Room(tokens, None))

    def next(self) -> Fitted:
        """Returns the request as it should be sent now."""
        fitted = self._fitted()
        if exceeds(fitted.input_tokens, self._room.input):  # which some servers would cut without a word
            logger.warning(
                "The request to %r has about %s tokens, and room for %s. Its tools and instructions cannot "
                "be trimmed: shorten them, or raise CONTEXT_TOKENS.",
                *(self.alias, fitted.input_tokens, self._room.input),
            )
        return fitted

    def _fitted(self) -> Fitted:
        return fit_request(self._request, self._room, self._keep_from)

    async def recover(self, error: ProviderError, sent: Fitted) -> bool:
        """Prepares another attempt, and waits until it is due. Returns `False` if none could help."""
        change, seconds = None, 0.0
        if _points_at_files(error, sent.request):
            change = self._drop_files(error, sent)
        elif error.kind == "too_long":
            change = self._shrink(error, sent) or self._drop_files(error, sent)
        elif error.kind == "rejected":
            change = self._simplify_tool(error.tool) or self._make_plain() or self._drop_files(error, sent)
        elif error.retryable and self._retries < self._model.retries:
            backoff = _FIRST_BACKOFF_SECONDS * 2**self._retries * random.uniform(0.75, 1.25)
            seconds = backoff if error.retry_after is None else error.retry_after
            self._retries += 1
            # Some servers answer 500 to a history that their chat template refuses.
            is_last = error.kind == "unavailable" and self._retries == self._model.retries
            if seconds <= _LONGEST_WAIT_SECONDS:
                change = (is_last and self._make_plain()) or "as it was"
        elif error.kind == "unavailable":  # or to a file that they cannot decode
            change = self._drop_files(error, sent)
        if change:
            logger.warning(
                "The call to %r failed (%s), and is made again %s: %s", self.alias, error.kind, change, error
            )
            await asyncio.sleep(seconds)
        return bool(change)

    def _shrink(self, error: ProviderError, sent: Fitted) -> str | None:
        stated = self._stated
        stated.context_tokens = error.context_tokens or stated.context_tokens
        stated.output_tokens = error.output_tokens or stated.output_tokens
        self._room = self._room.within(Room.of(self._model, stated))
        if not self._is_smaller_than(sent):
            self._room = replace(self._room, output=sent.request.max_output_tokens).shrunk(sent.input_tokens)
        self._shrinks += 1
        if self._shrinks > _MOST_SHRINKS or not self._is_smaller_than(sent):
            return None
        return (
            f"with at most {self._room.input} tokens in and {self._room.output} out "
            "(set CONTEXT_TOKENS and OUTPUT_TOKENS on the alias to spare this)"
        )

    def _is_smaller_than(self, sent: Fitted) -> bool:
        fitted, before = self._fitted(), sent.request.max_output_tokens
        output = fitted.request.max_output_tokens
        return fitted.input_tokens < sent.input_tokens or (
            output is not None and output < (before or output + 1)
        )

    def _simplify_tool(self, name: str | None) -> str | None:
        """Gives the tool that the service blames a simple schema, or drops it if it has one."""
        request = self._request
        if not (blamed := next((tool for tool in request.tools if tool.name == name), None)):
            return None
        if request.plain or blamed.name in self._simplified_tools:
            self._request = replace(request, tools=[tool for tool in request.tools if tool is not blamed])
            self.dropped_tools.append(blamed.name)
            return f"without the tool {blamed.name}"
        simple = replace(blamed, parameters=tool_schema(blamed.parameters, plain=True))
        self._request = replace(request, tools=[simple if tool is blamed else tool for tool in request.tools])
        self._simplified_tools.add(blamed.name)
        return f"with a simple schema for the tool {blamed.name}"

    def _drop_files(self, error: ProviderError, sent: Fitted) -> str | None:
        """Leaves out the newest message's files, since earlier ones were taken before. Then all the rest."""
        if not (holders := [entry for entry in sent.request.history if entry.files]):
            return None
        dropped = files_in(holders if self._has_dropped_files else holders[-1:])
        self._has_dropped_files = True
        if error.kind != "unavailable" or error.blames_a_file:  # an outage says nothing about them
            self.refused_files += [file.id for file in dropped if file.id]
        history = without_files(self._request.history, lambda file: file in dropped)
        self._request = replace(self._request, history=history)
        return f"without {len(dropped)} of its files"

    def _make_plain(self) -> str | None:
        if self._request.plain:
            return None
        history = list(map(_without_reasoning, self._request.history))
        self._request = replace(self._request, history=history, plain=True)
        return _PLAIN_FORM


def _points_at_files(error: ProviderError, request: ModelRequest) -> bool:
    """A request that is too long, by no stated window, is more likely too many bytes than too many tokens."""
    if not files_in(request.history) or error.tool:
        return False
    states_room = error.context_tokens or error.output_tokens
    return not states_room and (error.blames_a_file or error.kind == "too_long")


def _without_reasoning(entry: Entry) -> Entry:
    return replace(
        entry, provider_data=None, calls=[replace(call, provider_data=None) for call in entry.calls]
    )
