"""Search by meaning. Vectors of one bit a dimension find candidates, and the full ones rank them."""

import threading
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured

from ...models import IndexedSource, ShortVector
from ..base.db import connection
from .embedding import short_vector, unit_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROWS_AT_ONCE = 10_000
_MOST_DEAD = 1.2  # rows in memory for each live passage, past which they are loaded afresh

_HAS_PGVECTOR = "SELECT 1 FROM pg_operator WHERE oprname = '<~>' AND pg_operator_is_visible(oid)"
# An exact scan, since an approximate index would let one large source crowd out the others.
_NEAREST = """
SELECT passage_id FROM masheev_shortvector WHERE source_id = ANY(%s) AND embedder = %s
ORDER BY bits::"bit" <~> CAST(%s AS text)::"bit" LIMIT %s
"""


class MeaningSearch:
    """Scores passages for each of several vectors."""

    def __init__(self, vectors: "NDArray[Any]", embedder: str, sources: Collection[IndexedSource]) -> None:
        self._vectors, self._embedder, self._sources = vectors, embedder, sources

    def candidates(self, weights: Sequence[float], count: int) -> list[int]:
        """Returns the ids of the passages nearest to the vectors' weighted sum, best first."""
        import numpy

        bits = short_vector(numpy.asarray(weights) @ self._vectors)
        if (database := connection()).vendor == "postgresql":
            with database.cursor() as cursor:
                cursor.execute(_HAS_PGVECTOR)
                if cursor.fetchone():
                    source_ids = [source.pk for source in self._sources]
                    cursor.execute(_NEAREST, (source_ids, self._embedder, f"x{bits.hex()}", count))
                    return [row[0] for row in cursor.fetchall()]
        parts = [
            _in_memory(source.pk, source.created_at, self._embedder).distances(source, bits)
            for source in self._sources
        ]
        ids, distances = (numpy.concatenate(each) for each in zip(*parts, strict=True))
        return list(map(int, ids[numpy.argsort(distances, kind="stable")[:count]]))

    def similarities(self, stored: Sequence[tuple[str, Any]]) -> list[list[float] | None]:
        """Takes each passage's embedder and vector. One that this model has not read has `None`."""
        import numpy

        known = [at for at, (embedder, _) in enumerate(stored) if embedder == self._embedder]
        data = b"".join(stored[at][1] for at in known)
        _check_size(len(data), len(known) * self._vectors.shape[1])
        rows = numpy.frombuffer(data, numpy.int8).reshape(len(known), self._vectors.shape[1])
        # Not `@`, which hands so small a product to several threads.
        cosines = numpy.einsum("pd,qd->pq", unit_rows(rows), self._vectors).tolist()
        found = {at: each for at, each in zip(known, cosines, strict=True) if any(each)}
        return [found.get(at) for at in range(len(stored))]


class _ShortVectors:
    """A process's copy of one source's short vectors. Rows are only added, so it reads just the new ones."""

    def __init__(self, embedder: str) -> None:
        self._embedder, self._lock = embedder, threading.Lock()
        self._last_row, self._ids, self._bits = 0, b"", b""

    def distances(self, source: IndexedSource, bits: bytes) -> tuple["NDArray[Any]", "NDArray[Any]"]:
        import numpy

        with self._lock:
            self._load(source)
            ids, stored = numpy.frombuffer(self._ids, numpy.int64), self._bits
        _check_size(len(stored), len(ids) * len(bits))
        kind, size = (numpy.uint8, 1) if len(bits) % 8 else (numpy.uint64, 8)
        rows = numpy.frombuffer(stored, kind).reshape(len(ids), len(bits) // size)
        return ids, numpy.bitwise_count(rows ^ numpy.frombuffer(bits, kind)).sum(axis=1, dtype=numpy.uint16)

    def _load(self, source: IndexedSource) -> None:
        import numpy

        if len(self._ids) // 8 > source.passage_count * _MOST_DEAD:
            self._last_row, self._ids, self._bits = 0, b"", b""
        rows = ShortVector.objects.filter(source=source.pk, embedder=self._embedder).order_by("pk")
        last, ids, bits = self._last_row, [self._ids], [self._bits]
        while new := list(rows.filter(pk__gt=last).values_list("pk", "passage", "bits")[:_ROWS_AT_ONCE]):
            last = new[-1][0]
            ids.append(numpy.array([row[1] for row in new], numpy.int64).tobytes())
            bits.append(b"".join(row[2] for row in new))
        self._last_row, self._ids, self._bits = last, b"".join(ids), b"".join(bits)


@lru_cache(maxsize=1000)
def _in_memory(source_id: int, created_at: datetime, embedder: str) -> _ShortVectors:
    """The time tells apart two sources with one id, as after a restored backup or between tests."""
    return _ShortVectors(embedder)


def _check_size(stored: int, expected: int) -> None:
    if stored != expected:
        raise ImproperlyConfigured(
            "The embedding model's vectors have changed size. Put the new model's name in "
            "MASHEEV['EMBEDDINGS']['MODEL'], and everything is embedded again."
        )
