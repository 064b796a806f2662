"""One streamed POST through a vendor's SDK, with the body written and the events read by us.

The SDKs' typed methods walk every message and tool on each request, and build a model for each chunk. That
costs several times the rest of a turn, so their generic `post` is used instead.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic_core import to_json

from ..conf import ModelConfig
from .base import ModelRequest, ProviderError, Reply
from .checked import CheckedProvider, Options
from .failures import loggable, secrets_in, status_failure
from .sse import EventSplitter
from .stall import Watch, unless_stalled

_IDLE_CONNECTION_SECONDS = 30
_DRAIN_SECONDS = 0.25  # a response that is read to its end leaves its connection fit for reuse

parse_event = json.JSONDecoder(strict=False).decode


class HostedOptions(Options):
    body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    query: dict[str, str] = {}


class Reader(ABC):
    """Gathers one reply from its events."""

    complete = False  # the reply is whole, though usage may follow
    ended = False  # nothing follows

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
    path: ClassVar[str]
    key_variable: ClassVar[str]
    options_class: ClassVar[type[HostedOptions]]

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        problems = cls.options_class.problems(config)
        key = cls._key(config)
        if not config.model:
            problems.append("MODEL is missing; name the model to use")
        if not key and not config.base_url:
            problems.append(
                f"API_KEY is missing; set it or the {cls.key_variable} environment variable, "
                "or set BASE_URL to a server that needs no key"
            )
        if not (key.isascii() and key.isprintable()):
            problems.append("API_KEY holds a character that no key has; copy it again")
        if config.base_url and not _is_web_address(config.base_url):
            problems.append("BASE_URL must be an address such as http://localhost:11434/v1")
        return problems

    @classmethod
    def _key(cls, config: ModelConfig) -> str:
        # The environment's key belongs to the vendor, so another server never gets it unasked.
        return config.api_key or ("" if config.base_url else os.environ.get(cls.key_variable, "").strip())

    def __init__(self, config: ModelConfig, sdk_name: str, client_name: str) -> None:
        super().__init__(config)
        import httpx2

        sdk = self.sdk = import_module(sdk_name)
        options = self.options_class.model_validate(config.options)
        key = self._key(config)
        # Signatures are valid only for the model that made them.
        self.data_key = f"{sdk_name}:{config.model}"
        self._response_class = httpx2.Response
        self._transport_errors = (httpx2.HTTPError, sdk.APIConnectionError)
        self._extra_body = options.body
        self._secrets = [key, *secrets_in(config, *options.headers.values(), *options.query.values())]

        # Spelt as in the SDKs, whose older versions match header names by case.
        unasked = [] if key else ["Authorization", "X-Api-Key"]
        if config.base_url:
            unasked += ["OpenAI-Organization", "OpenAI-Project"]
        headers = dict.fromkeys(unasked, sdk.omit) | {"Accept-Encoding": "identity"}
        headers |= {name.title(): value for name, value in options.headers.items()}
        self._request_options = {"headers": headers, "params": options.query}
        self._client = getattr(sdk, client_name)(
            api_key=key or "none",
            base_url=config.base_url or None,
            max_retries=0,
            timeout=None,
            http_client=sdk.DefaultAioHttpClient(
                follow_redirects=False,
                # To aiohttp 0 means no limit; the engine has its own.
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=_IDLE_CONNECTION_SECONDS),
            ),
        )

    @abstractmethod
    def body(self, request: ModelRequest) -> dict[str, Any]: ...

    @abstractmethod
    def reader(self) -> Reader: ...

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        body = self.body(request) | self._extra_body
        content = to_json({name: value for name, value in body.items() if value is not None})
        reader = self.reader()
        try:
            async with unless_stalled(self.config.timeout) as watch:
                response = await self._open(content)
                try:
                    await self._read(response, reader, on_text, watch)
                finally:
                    await response.aclose()
        except ProviderError as error:
            if not reader.complete:
                raise loggable(error, self._secrets) from None
        return reader.reply()

    async def aclose(self) -> None:
        await self._client.close()

    async def _open(self, content: bytes) -> Any:
        try:
            return await self._client.post(
                self.path,
                cast_to=self._response_class,
                content=content,
                options=self._request_options,
                stream=True,
            )
        except self.sdk.APIStatusError as error:
            raise status_failure(error.status_code, error.body, error.response.headers) from None
        except Exception as error:  # the SDKs pass on those of aiohttp's errors that they do not know
            raise ProviderError("unavailable", f"no answer: {error.__cause__ or error!r}") from None

    async def _read(
        self, response: Any, reader: Reader, on_text: Callable[[str], None], watch: Watch
    ) -> None:
        split = EventSplitter().feed

        def take(chunk: bytes) -> None:
            for data in split(chunk):
                if reader.ended:
                    return
                if text := reader.take(data):
                    on_text(text)
                elif reader.ended:
                    watch.end_within(_DRAIN_SECONDS)

        encoded = "content-encoding" in response.headers
        try:
            async for chunk in response.aiter_bytes() if encoded else response.stream:
                watch.progressed()
                take(chunk)
        except self._transport_errors as error:
            raise ProviderError("unavailable", f"the stream broke: {error!r}") from None
        take(b"\n\n")  # some servers end their last event by closing
        if reader.complete:
            return
        kind = response.headers.get("content-type", "")
        if "text/event-stream" not in kind:
            raise ProviderError("rejected", f"the answer is {kind!r}, not a stream of events; check BASE_URL")
        raise ProviderError("unavailable", "the stream ended before the answer did")


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        host, _ = url.hostname, url.port  # reading the port checks it
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(host)
