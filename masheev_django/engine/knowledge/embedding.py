"""Gives passages and questions their vectors."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Q, QuerySet

from ...conf import ModelConfig
from ...documents.preparing import whole_text
from ...models import Passage, ShortVector
from ...providers import ProviderError, embedder_class
from ...providers.embeddings import Embedder, Vector
from ..base.db import write_transaction
from ..limits.row_lock import RowLock
from .locks import confirm
from .pace import Pace

if TYPE_CHECKING:
    from numpy.typing import NDArray

logger = logging.getLogger("masheev.knowledge")

_MOST_CHARS = 2000  # of a long table, so that it fits any model
_LOAD_PATIENCE_SECONDS = 3
_AVOID_SECONDS = 30  # after a failure, so that each visitor does not wait to find it out again
_LONGEST_RETRY_SECONDS = 30
_loading = threading.Lock()


def embedder_name(settings: ModelConfig) -> str:
    """Names a model, so that its vectors are never compared with another's."""
    identity = (settings.provider, settings.model, settings.base_url, settings.options.get("body"))
    return sha256(repr(identity).encode()).hexdigest()[:16]


def load_embedder(settings: ModelConfig, patience: float = -1) -> Embedder:
    if "embedder" not in settings.learned:
        if not _loading.acquire(timeout=patience):
            raise TimeoutError("the embedding model is still loading")
        try:
            if "embedder" not in settings.learned:
                found = embedder_class(settings)
                if problems := found.problems(settings):
                    raise ImproperlyConfigured(f"MASHEEV['EMBEDDINGS']: {'; '.join(problems)}")
                settings.learned["embedder"] = found(settings)
        finally:
            _loading.release()
    embedder: Embedder = settings.learned["embedder"]
    return embedder


def embed_questions(settings: ModelConfig, texts: Sequence[str]) -> "NDArray[Any] | None":
    """Returns a row of unit length for each text, or `None` if the search must go by words alone."""
    if time.monotonic() < settings.learned.get("avoid until", 0):
        return None
    try:
        embedder = load_embedder(settings, _LOAD_PATIENCE_SECONDS)
        return unit_rows(_checked(embedder.embed_questions(texts), len(texts)))
    except Exception as error:
        logger.exception("A question could not be embedded, so the search goes by words alone.")
        if not _blames_text(error):  # or one visitor's text could spoil everyone's search
            settings.learned["avoid until"] = time.monotonic() + _AVOID_SECONDS
        return None


def unit_rows(rows: "NDArray[Any]") -> "NDArray[Any]":
    import numpy

    rows = rows.astype(numpy.float32)
    return numpy.asarray(rows / numpy.maximum(numpy.linalg.norm(rows, axis=1, keepdims=True), 1e-9))


def short_vector(vector: "NDArray[Any]") -> bytes:
    import numpy

    return numpy.packbits(vector > 0).tobytes()


def unembedded(settings: ModelConfig, source_id: int) -> QuerySet[Passage]:
    name = embedder_name(settings)
    # Unlike `exclude`, these can use the index.
    return Passage.objects.filter(
        Q(source=source_id, embedder__lt=name) | Q(source=source_id, embedder__gt=name)
    )


def embed_some(settings: ModelConfig, source_id: int, lock: RowLock, pace: Pace) -> int:
    """Embeds and stores one batch of a source's passages, and returns how many they were."""
    embedder, name = load_embedder(settings), embedder_name(settings)  # which names a missing extra
    import numpy

    waiting = unembedded(settings, source_id).values_list("pk", "document__title", "heading", "text")
    texts = {pk: whole_text(*parts)[:_MOST_CHARS] for pk, *parts in waiting[: embedder.batch_size]}
    if not texts:
        return 0
    vectors = _checked(_embed(embedder, list(texts.values()), pace), len(texts))
    scaled = vectors * 127 / numpy.maximum(numpy.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    stored = dict(zip(texts, scaled.round().astype(numpy.int8), strict=True))
    with write_transaction():
        confirm(lock)
        ShortVector.objects.filter(passage__in=stored).delete()
        ShortVector.objects.bulk_create(
            ShortVector(passage_id=pk, source_id=source_id, embedder=name, bits=short_vector(vector))
            for pk, vector in stored.items()
            # A passage may have been deleted meanwhile.
            if Passage.objects.filter(pk=pk).update(embedder=name, vector=vector.tobytes()) and vector.any()
        )
    return len(texts)


def _embed(embedder: Embedder, texts: list[str], pace: Pace, attempt: int = 0) -> Sequence[Vector]:
    try:
        return embedder.embed(texts)
    except ProviderError as error:
        if error.retryable and attempt < embedder.config.retries:
            pace.wait(min(error.retry_after or 2**attempt, _LONGEST_RETRY_SECONDS))
            return _embed(embedder, texts, pace, attempt + 1)
        # Some servers answer 500 to a text that they cannot take.
        if not (_blames_text(error) or error.kind == "unavailable"):
            raise
        # If the service takes a harmless text, the fault is in these, and must not hold up the rest.
        [harmless] = embedder.embed(["hello"])
        if half := len(texts) // 2:
            return [*_embed(embedder, texts[:half], pace), *_embed(embedder, texts[half:], pace)]
        with suppress(ProviderError):  # the service may just have come back
            return embedder.embed(texts)
        logger.warning("A passage was refused by the embedding model, so only its words find it: %s", error)
        return [[0.0] * len(harmless)]


def _blames_text(error: Exception) -> bool:
    return isinstance(error, ProviderError) and error.kind in ("too_long", "filtered", "rejected")


def _checked(vectors: Sequence[Vector], count: int) -> "NDArray[Any]":
    import numpy

    rows = numpy.asarray(vectors, dtype=numpy.float32)
    if rows.ndim != 2 or len(rows) != count or not rows.size or not numpy.isfinite(rows).all():
        raise ProviderError("unavailable", "the embedding model did not give one vector for each text")
    return rows
