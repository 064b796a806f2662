"""A real model that the site runs itself: no key and no server to set up, for demos and development."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from pydantic import Field

from ...conf import ModelConfig
from ..base import ModelRequest, Reply
from ..checked import CheckedProvider, Options, missing_extra
from .answering import Answering
from .model import load
from .weights import download

__all__ = ["DEFAULT_MODEL", "LocalProvider", "download"]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"


class LocalOptions(Options):
    context_tokens: int = Field(4096, ge=512)  # a CPU reads only about a hundred tokens a second


class LocalProvider(CheckedProvider):
    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        return missing_extra("local", "mistralrs", "huggingface_hub") + LocalOptions.problems(config)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._context_tokens = LocalOptions.model_validate(config.options).context_tokens
        self.model = load(download(config.model or DEFAULT_MODEL))

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()

        def deliver(text: str) -> None:
            if not abandoned.is_set():
                on_text(text)

        def send(text: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(deliver, text)

        answering = Answering(self.model, request, send, abandoned)
        try:
            return await loop.run_in_executor(self.model.queue, answering.run, self._context_tokens)
        finally:
            abandoned.set()
