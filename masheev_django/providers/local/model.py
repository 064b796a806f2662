"""One loaded model, which every provider in the process shares."""

import atexit
import json
import math
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ..base import ProviderError, Usage
from .child import Child

CACHE_BYTES = 1_500_000_000
_CACHE_STEP_TOKENS = 512
_TOKENS_WITH_ODDS = 10
_REMEMBERED_ODDS = 32

_loaded: dict[Path, "Model"] = {}
_loading = threading.Lock()


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    usage: Usage
    cut: bool


class Model:
    """Its methods block, and once it is built they run only on `queue`."""

    def __init__(self, folder: Path) -> None:
        self.queue = ThreadPoolExecutor(1, "masheev-local")  # one answer already uses every core
        self._child = Child(folder)
        atexit.register(self._child.end)

        shape = json.loads((folder / "config.json").read_bytes())
        self.max_tokens: int = shape["max_position_embeddings"]
        head = shape.get("head_dim") or shape["hidden_size"] // shape["num_attention_heads"]
        heads = shape.get("num_key_value_heads") or shape["num_attention_heads"]
        self._token_bytes = shape["num_hidden_layers"] * heads * head * 4  # a key and a value, in 16 bits
        self._cached_bytes = 0
        # After each of a turn's calls, the same passages are judged again.
        self.next_token_odds = lru_cache(_REMEMBERED_ODDS)(self._next_token_odds)

        added = json.loads((folder / "tokenizer_config.json").read_bytes()).get("added_tokens_decoder", {})
        markers = {token["content"] for token in added.values()}
        self.can_think = "<think>" in markers
        markers |= {"<|im_start|>", "<|im_end|>", "<tool_call>", "<tool_response>", "</tool_response>"}
        self._markers = re.compile("|".join(map(re.escape, markers)))
        try:
            self._read("Hello")
        except ProviderError:
            self._child.end()
            raise

    def defused(self, text: str) -> str:
        """Breaks up control tokens, so that a visitor or a tool cannot speak as the system."""
        return self._markers.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def count(self, text: str) -> int:
        return int(self._child.ask("count", text)["tokens"])

    def complete(
        self, prompt: str, grammar: str, max_tokens: int, progress: Callable[[str], None]
    ) -> Completion:
        """Continues `prompt` in a Lark grammar. `progress` gets the text so far, and may raise to stop."""
        self._start(prompt, grammar_type="lark", grammar=grammar, max_tokens=max_tokens)
        text, finish = "", None
        while not finish:
            chunk = self._child.ask("next")
            text, finish = text + chunk["text"], chunk["finish"]
            try:
                progress(text)
            except BaseException:
                self._child.ask("stop")
                raise
        return Completion(text, self._cached(chunk), finish == "length")

    def _next_token_odds(self, prompt: str) -> list[tuple[str, float]]:
        """The likeliest tokens to follow `prompt`, each with its probability."""
        self._start(prompt, max_tokens=1, logprobs=True, top_logprobs=_TOKENS_WITH_ODDS)
        chunk = self._child.ask("next")
        self._cached(chunk)
        return [(token, math.exp(logarithm)) for token, logarithm in chunk["odds"]]

    def tidy(self, prompt: str, *, mid_turn: bool) -> None:
        """Empties a full cache, which takes a restart, and reads `prompt` again while the visitor types."""
        if self._cached_bytes > CACHE_BYTES * (1.3 if mid_turn else 1):
            self._child.end()
            self._cached_bytes = 0
            self._read(prompt)

    def _start(self, prompt: str, **fields: Any) -> None:
        fields |= {"model": "default", "stream": True, "temperature": 0}
        self._child.ask("start", fields | {"messages": [{"role": "user", "content": prompt}]})

    def _cached(self, last_chunk: dict[str, Any]) -> Usage:
        """Notes what a finished request has added to the cache."""
        usage = Usage(last_chunk["read"], last_chunk["written"])
        steps = math.ceil((usage.input_tokens + usage.output_tokens) / _CACHE_STEP_TOKENS)
        self._cached_bytes += steps * _CACHE_STEP_TOKENS * self._token_bytes
        return usage

    def _read(self, prompt: str) -> None:
        self.complete(prompt, "start: /./", 1, lambda text: None)


def load(folder: Path) -> Model:
    """Returns once the model has written a token, so that its weights are in memory and known to work."""
    with _loading:
        if folder not in _loaded:
            try:
                _loaded[folder] = Model(folder)
            except (ProviderError, OSError, ValueError, KeyError) as error:
                raise ImproperlyConfigured(f"cannot load the model in {folder}: {error}") from error
        return _loaded[folder]
