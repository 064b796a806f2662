"""What the providers that speak to a server themselves share: settings, and reading one streamed reply."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlsplit

from ..conf import ModelConfig
from .base import ProviderError, Reply
from .checked import CheckedProvider, Options
from .failures import blame_tool, loggable, secrets_in
from .markup import MarkupRemover
from .request_body import RequestBody, request_body
from .sse import EventSplitter
from .stall import unless_stalled

_DRAIN_SECONDS = 0.25  # a response that is read to its end leaves its connection fit for reuse
_HEADERS = {
    "content-type": "application/json",
    "accept": "application/json",
    "accept-encoding": "identity",
    "user-agent": "masheev-django",
}

parse_event = json.JSONDecoder(strict=False).decode


class HostedOptions(Options):
    body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    query: dict[str, str] = {}


class Reader(ABC):
    """Gathers one reply from its events."""

    complete = False  # the reply is whole, though usage may follow
    ended = False  # nothing follows
    gave_text = False
    began = False  # an event has come that was no error

    def take(self, data: bytes) -> str | None:
        """Takes in one event, and returns the text that it adds."""
        try:
            return self.read(data.decode(errors="replace"))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            raise ProviderError("unavailable", f"cannot read this event: {data!r}") from None

    @abstractmethod
    def read(self, data: str) -> str | None: ...

    @abstractmethod
    def reply(self) -> Reply: ...


class HostedProvider(CheckedProvider):
    """A subclass's `stream` writes a body, picks a `Reader`, and calls `post`."""

    vendor: ClassVar[str]  # in upper case, it starts the names of the vendor's environment variables
    vendor_url: ClassVar[str]
    options_class: ClassVar[type[HostedOptions]]
    combined_fields: ClassVar[tuple[str, ...]] = ()  # a site's value for these is added to ours

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        problems = cls.options_class.problems(config)
        key = cls._key(config)
        if not config.model:
            problems.append("MODEL is missing; name the model to use")
        if not key and not config.base_url:
            problems.append(
                f"API_KEY is missing; set it or the {cls.vendor.upper()}_API_KEY environment variable, "
                "or set BASE_URL to a server that needs no key"
            )
        if not (key.isascii() and key.isprintable()):
            problems.append("API_KEY holds a character that no key has; copy it again")
        if not _is_web_address(cls.address(config)):
            name = "BASE_URL" if config.base_url else f"{cls.vendor.upper()}_BASE_URL"
            problems.append(f"{name} must be an address such as http://localhost:11434/v1")
        return problems

    @classmethod
    def address(cls, config: ModelConfig) -> str:
        return config.base_url or cls.variable(config, "BASE_URL") or cls.vendor_url

    @classmethod
    def variable(cls, config: ModelConfig, name: str) -> str:
        """One of the vendor's environment variables. A server named in `BASE_URL` never gets these."""
        return "" if config.base_url else os.environ.get(f"{cls.vendor.upper()}_{name}", "").strip()

    @classmethod
    def _key(cls, config: ModelConfig) -> str:
        return config.api_key or cls.variable(config, "API_KEY")

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        from .connection import Connection  # aiohttp is slow to import, and the system check needs none

        options = self.options_class.model_validate(config.options)
        key = self._key(config)
        # Signatures are valid only for the model that made them.
        self.data_key = f"{self.vendor}:{config.model}"
        self._extra_body = options.body
        self._markup: MarkupRemover = config.learned.setdefault("markup", MarkupRemover())
        lines = (line.partition(":") for line in self.variable(config, "CUSTOM_HEADERS").splitlines())
        added = {name.strip(): value.strip() for name, colon, value in lines if colon} | options.headers
        self.secrets = [key, *secrets_in(config, *added.values(), *options.query.values())]
        headers = {**_HEADERS, **self.vendor_headers(key), **added}
        self.headers = {name.lower(): value for name, value in headers.items() if value}
        self._connection = Connection(self.address(config), self.headers, options.query)

    @abstractmethod
    def vendor_headers(self, key: str) -> dict[str, str]:
        """The headers of every request. An empty one is left out, and `key` may be empty."""

    async def post(
        self,
        path: str,
        body: dict[str, Any],
        reader: Reader,
        on_text: Callable[[str], None],
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Sends `body` with the site's own fields, less any that is None. Name `headers` in lower case."""
        sent = {name: value for name, value in self.with_site_fields(body).items() if value is not None}
        try:
            return await self._markup.run(
                partial(self._read, path, request_body(sent), headers or {}, reader), on_text
            )
        except ProviderError as error:
            error.began = reader.began
            blame_tool(
                error, [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
            )
            raise loggable(error, self.secrets) from None

    def with_site_fields(self, body: dict[str, Any]) -> dict[str, Any]:
        merged = body | self._extra_body
        for name in self.combined_fields:
            if (ours := body.get(name)) and (theirs := self._extra_body.get(name)):
                merged[name] = {**ours, **theirs} if isinstance(ours, dict) else [*ours, *theirs]
        return merged

    async def _read(
        self,
        path: str,
        body: RequestBody,
        headers: Mapping[str, str],
        reader: Reader,
        on_text: Callable[[str], None],
    ) -> Reply:
        split = EventSplitter().feed

        def take(chunk: bytes) -> None:
            watch.progressed()
            if reader.ended:
                return
            text = ""
            try:
                for data in split(chunk):
                    text += reader.take(data) or ""
                    reader.began = True
                    if reader.ended:
                        watch.end_within(_DRAIN_SECONDS)
                        break
            finally:
                if text:  # what arrived together goes on together
                    reader.gave_text = True
                    on_text(text)

        try:
            async with unless_stalled(self.config.timeout) as watch:
                kind = await self._connection.post(path, body, headers, take)
                take(b"\n\n")  # some servers end their last event by closing
            if not reader.complete:
                raise _unfinished(kind)
        except ProviderError:
            if not reader.complete:
                raise
        return reader.reply()

    async def aclose(self) -> None:
        await self._connection.aclose()


def _unfinished(content_type: str) -> ProviderError:
    if "text/event-stream" in content_type:
        return ProviderError("unavailable", "the stream ended before the answer did")
    return ProviderError(
        "rejected", f"the answer is {content_type!r}, not a stream of events; check BASE_URL"
    )


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        host, _ = url.hostname, url.port  # reading the port checks it
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(host)
