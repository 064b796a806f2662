"""A real model that the site runs itself: no key and no server to set up, for demos and development."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from ...conf import ModelConfig
from ..base import ModelRequest, Reply
from ..checked import CheckedProvider, missing_extra
from .answering import Answering, as_shown
from .model import load
from .weights import download

__all__ = ["DEFAULT_MODEL", "LocalProvider", "download"]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"

# The room of an alias that sets none.
_INPUT_TOKENS = 4096  # a CPU reads only about a hundred tokens a second
_OUTPUT_TOKENS = 512  # a small model that has not finished by then is repeating itself


class LocalProvider(CheckedProvider):
    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        found = missing_extra("local", "mistralrs", "huggingface_hub")
        if config.options:
            found.append("the local provider takes no OPTIONS; CONTEXT_TOKENS and OUTPUT_TOKENS set its room")
        return found

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.model = load(download(config.model or DEFAULT_MODEL))
        output = config.output_tokens or _OUTPUT_TOKENS
        self._window = min(config.context_tokens or _INPUT_TOKENS + output, self.model.max_tokens)
        self._output_tokens = min(output, self._window // 2)

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()

        def deliver(text: str) -> None:
            if not abandoned.is_set():
                on_text(text)

        def send(text: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(deliver, text)

        output = min(request.max_output_tokens or self._output_tokens, self._output_tokens)
        room = self._window - self._output_tokens
        answering = Answering(self.model, request, as_shown(request), room, output, send, abandoned)
        try:
            return await loop.run_in_executor(self.model.queue, answering.run)
        finally:
            abandoned.set()
