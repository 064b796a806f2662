"""What the engine asks of a model, and what it gets back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..conf import ModelConfig


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of type object


@dataclass(frozen=True, slots=True)
class PastCall:
    """A call together with its result, so that no history can hold one without the other."""

    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    failed: bool = False
    provider_data: Any = None


@dataclass(frozen=True, slots=True)
class File:
    """An image or a PDF for the model to read."""

    name: str
    media_type: str
    data: bytes = field(repr=False)
    id: str = ""  # of its `Attachment`
    tokens: int = 0  # an estimate, if one is known
    stand_in: str = field(default="", repr=False)  # what the model is told if the file is left out

    @property
    def kind(self) -> str:
        """The word for it in an alias's `INPUTS`."""
        return "pdf" if self.media_type == "application/pdf" else self.media_type.partition("/")[0]


@dataclass(frozen=True, slots=True)
class Source:
    """A page that an answer cites."""

    title: str
    url: str


@dataclass(frozen=True, slots=True)
class Passage:
    """Text from the site's knowledge, which an answer cites by its number."""

    number: int
    title: str
    text: str
    url: str = ""
    similarity: float | None = None  # to the message, if it was just searched for by meaning
    parts: Sequence[tuple[str, str]] = ()  # of `text`, each with its heading, the best match first
    rank: int = 0  # among what the same search found, from 0


@dataclass(frozen=True, slots=True)
class Entry:
    """One message. Neighbours may share a role; `text` is empty only beside `calls` or `files`."""

    role: Literal["user", "assistant"]
    text: str
    calls: Sequence[PastCall] = ()
    provider_data: Any = None
    files: Sequence[File] = ()  # in a user entry, and only kinds that the alias's `INPUTS` names
    from_site: bool = False  # a user entry that the user did not write, such as a notice
    holds_passages: bool = False  # those found for the next message, and nothing else


@dataclass(frozen=True, slots=True)
class ModelRequest:
    instructions: str
    history: Sequence[Entry]  # starts with a user entry
    tools: Sequence[ToolSpec] = ()
    max_output_tokens: int | None = None
    response_schema: dict[str, Any] | None = None  # also spelled out in the prompt
    cache_key: str = ""  # shared by requests that start alike, for services that route by it
    # The service rejected this request once. Send it in the form that the most services accept: no
    # enforced schema, simple tool schemas, strictly alternating roles. `provider_data` is already gone.
    plain: bool = False
    # This turn's passages, which `history` holds too. `None` in an inbox that has no knowledge.
    passages: Sequence[Passage] | None = None
    # The names of those `tools` that change nothing, and of those that are the engine's own.
    read_only_tools: Sequence[str] = ()
    built_in_tools: Sequence[str] = ()
    page_title: str = ""  # of the page that the turn's message came from, which `history` holds too


@dataclass(frozen=True, slots=True)
class RequestedCall:
    name: str
    arguments: str  # as the model wrote them; the engine parses and judges them
    provider_data: Any = None


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int  # those read from the cache and written to it included
    output_tokens: int  # reasoning included
    cached_tokens: int = 0
    cache_write_tokens: int = 0


Finish = Literal["stop", "length", "filtered"]


@dataclass(frozen=True, slots=True)
class Reply:
    """The end of a stream, whose text has already gone to `on_text`.

    `provider_data` is JSON that is stored and handed back with this message, such as signed thinking. An
    inbox can change its model, so a provider files it under its own key and ignores the others.
    """

    calls: Sequence[RequestedCall] = field(default_factory=tuple)
    finish: Finish = "stop"
    usage: Usage | None = None
    provider_data: Any = None
    sources: Sequence[Source] = ()
    withdrawn: int = 0  # this many characters at the start of the streamed text turned out to be reasoning


def filed_under(key: str, provider_data: Any) -> Any:
    return provider_data.get(key) if isinstance(provider_data, dict) else None


Failure = Literal["unavailable", "rate_limited", "credentials", "too_long", "filtered", "rejected"]
_ABOUT_FILES = re.compile(
    r"(?<![a-z])(images?|pdfs?|documents?|vision|multi-?modal|file_data)(?![a-z])", re.I
)


class ProviderError(Exception):
    """A failed model call. The text goes to the log, never to a visitor."""

    def __init__(
        self,
        kind: Failure,
        detail: str,
        *,
        retry_after: float | None = None,
        tool: str | None = None,
        context_tokens: int | None = None,
        output_tokens: int | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.retry_after = retry_after
        self.tool = tool  # for `rejected`: the tool whose definition the service blames
        # For `too_long`, where the service says so: its window for input and output, and its longest output.
        self.context_tokens = context_tokens
        self.output_tokens = output_tokens
        self.began = False  # the model had started on its answer, so the service may bill for it

    @property
    def blames_a_file(self) -> bool:
        """Services share no code for this, and some report it as their own fault."""
        return self.kind in ("rejected", "too_long", "unavailable") and bool(_ABOUT_FILES.search(str(self)))

    @property
    def retryable(self) -> bool:
        return self.kind in ("unavailable", "rate_limited")


class Provider(ABC):
    """Built on a thread, where it may import and load, and then used on one event loop."""

    def __init__(self, config: ModelConfig) -> None:
        self.config = config

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        """What `manage.py check` should report. Imports no SDK and opens no connection."""
        return []

    @abstractmethod
    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        """Makes one attempt, without retries. Raises `ProviderError`; closes the stream if cancelled."""

    async def aclose(self) -> None:  # noqa: B027
        """Releases connections."""
