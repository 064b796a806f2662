"""Models that turn text into vectors, for search by meaning."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ...conf import ModelConfig
from ..checked import missing_extra

Vector = Sequence[float]


class Embedder(ABC):
    """One for each process. Several threads may call it at once."""

    batch_size = 16  # the most texts in one call, whose vectors are then stored

    def __init__(self, config: ModelConfig) -> None:
        self.config = config

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        """What `manage.py check` should report. Loads no model and opens no connection."""
        return missing_extra("knowledge", "numpy")

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        """Returns one vector for each passage. A vector of zeros says that it cannot read that text."""

    def embed_questions(self, texts: Sequence[str]) -> Sequence[Vector]:
        """`embed`, for what a visitor wrote. The visitor is waiting."""
        return self.embed(texts)
