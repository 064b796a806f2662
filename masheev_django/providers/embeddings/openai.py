"""OpenAI's embeddings endpoint, which Azure, Mistral, Ollama, vLLM and others also serve."""

from collections.abc import Sequence

from ...conf import ModelConfig
from ..base import ProviderError
from ..failures import loggable, status_failure
from ..openai import OpenAIOptions, OpenAIProvider
from . import Embedder, Vector

_QUESTION_SECONDS = 3  # after which the search goes by words alone


class OpenAIEmbedder(Embedder):
    batch_size = 32  # well within OpenAI's 2,048 texts and 300,000 tokens, and what smaller servers take

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        return [*super().problems(config), *OpenAIProvider.problems(config)]

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        import httpx2

        self._service = OpenAIProvider(config)  # which knows the address, the headers and the secrets
        self._client = httpx2.Client(
            base_url=self._service.address(config),
            headers=self._service.headers | {"accept": "application/json"},
            params=OpenAIOptions.model_validate(config.options).query,
        )

    def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        return self._post(texts, self.config.timeout)

    def embed_questions(self, texts: Sequence[str]) -> Sequence[Vector]:
        return self._post(texts, min(self.config.timeout, _QUESTION_SECONDS))

    def _post(self, texts: Sequence[str], seconds: float) -> list[Vector]:
        import httpx2

        body = self._service.with_site_fields({"model": self.config.model, "input": list(texts)})
        try:
            response = self._client.post("embeddings", json=body, timeout=seconds)
            if response.is_success:
                rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
                return [row["embedding"] for row in rows]
            problem = status_failure(response.status_code, response.text, response.headers)
        except httpx2.HTTPError as error:
            problem = ProviderError("unavailable", f"no answer: {error!r}")
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = ProviderError("rejected", "the answer holds no embeddings; check BASE_URL")
        raise loggable(problem, self._service.secrets)
