"""A small embedding model that runs in the site's process, on ONNX Runtime."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from ...conf import ModelConfig
from ..checked import missing_extra
from . import Embedder, Vector

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_MOST_TOKENS = 256


class LocalEmbedder(Embedder):
    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        return missing_extra("knowledge", "numpy", "onnxruntime", "tokenizers", "huggingface_hub")

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        model = config.model or DEFAULT_MODEL
        tokenizer = Tokenizer.from_file(_file(model, _TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are the site's
        options.enable_cpu_mem_arena = False  # which never gives memory back
        self._session = onnxruntime.InferenceSession(
            _file(model, _WEIGHTS), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._is_english_only = model == DEFAULT_MODEL

    def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        # One at a time: on a CPU, padding costs more than a batch saves.
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> Vector:
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        [tokens, *_] = self._session.run(None, {name: inputs[name] for name in self._inputs})
        vector = tokens[0].mean(axis=0)
        # To an English model, all Chinese or all Arabic means the same.
        return list(vector * 0 if self._is_english_only and not _is_mostly_latin(text) else vector)


def _is_mostly_latin(text: str) -> bool:
    if text.isascii():
        return True
    letters = [each for each in text if each.isalpha()]
    return 2 * sum(unicodedata.name(each, "").startswith("LATIN") for each in letters) >= len(letters)


def _file(model: str, name: str) -> str:
    """Finds a file of a model's folder, or of the Hub's copy, which is fetched once."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if (path := Path(model, name).expanduser()).exists():
        return str(path)
    try:
        cached = try_to_load_from_cache(model, name)  # so that a restart needs no network
        return cached if isinstance(cached, str) else hf_hub_download(model, name)
    except Exception as error:  # the Hub's errors share no base class
        raise ImproperlyConfigured(
            f"MODEL {model!r} is not a folder with {name}, and that cannot be fetched from the Hugging Face "
            f"Hub: {error}"
        ) from error
