"""Search by words. The database's full-text index finds candidates, and BM25 ranks them the same on both."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Sum

from ...models import IndexedSource, WordCount
from ...words import is_whole_word, words
from ..base.db import connection

_K1, _B = 1.2, 0.75  # BM25's usual constants
_PART_WEIGHT = 0.3  # of a word's start, or a single character
_MOST_WORDS = 200  # of one text
# Candidates come from the weightiest words that together occur about this often, which bounds the cost.
_OCCURRENCES = (2500, 1000)  # for the question, and for the exchange before it
_MOST_LOOKUPS = 16

# A term is a word, or several that must all occur. bm25() knows how rare a word is, and ts_rank must be told.
# The `+ 0` keeps PostgreSQL from walking the source's index for each term.
_SQLITE_LOOKUP = """
    SELECT * FROM (
        SELECT passage.id, -bm25(masheev_passage_words) AS score FROM masheev_passage_words
        CROSS JOIN masheev_passage passage ON passage.id = masheev_passage_words.rowid
        WHERE masheev_passage_words MATCH %s AND passage.source_id IN ({sources}) LIMIT {most}
    )
"""
_POSTGRESQL_LOOKUPS = """
    SELECT found.id, term.weight * found.rank AS score
    FROM unnest(%s::text[], %s::float[]) term (words, weight), plainto_tsquery('simple', term.words) query,
    LATERAL (
        SELECT id, ts_rank(search, query, 1) AS rank FROM masheev_passage
        WHERE search @@ query AND source_id + 0 IN ({sources}) LIMIT {most}
    ) found
"""
_BEST = "SELECT id FROM ({lookups}) matches GROUP BY id ORDER BY sum(score) DESC, id LIMIT {count}"


class WordSearch:
    """Scores passages for each of several texts."""

    def __init__(self, texts: Sequence[str], sources: Collection[IndexedSource]) -> None:
        self._source_ids = [source.pk for source in sources]
        asked = [list(dict.fromkeys(words(text)))[:_MOST_WORDS] for text in texts]
        counts = WordCount.objects.filter(source__in=self._source_ids, word__in=set().union(*asked))
        self._counts: dict[str, int] = dict(counts.values_list("word").annotate(Sum("passages")))
        total = sum(source.passage_count for source in sources)
        self._usual_length = sum(source.word_count for source in sources) / total or 1
        self._weights = [
            {word: _weight(word, self._counts[word], total) for word in each if word in self._counts}
            for each in asked
        ]

    def candidates(self, count: int) -> list[list[int]]:
        """Returns the ids of likely passages for each text, best first."""
        terms = map(self._terms, self._weights, _OCCURRENCES)
        return [self._look_up(each, count) for each in terms if each]

    def scores(self, passage_words: str) -> list[float]:
        listed = passage_words.split()
        found = Counter(filter(self._counts.__contains__, listed))
        damping = _K1 * (1 - _B + _B * len(listed) / self._usual_length)
        return [
            sum(weights.get(word, 0) * times / (times + damping) for word, times in found.items())
            for weights in self._weights
        ]

    def _terms(self, weights: dict[str, float], budget: int) -> dict[str, float]:
        """Chooses what to look up: rare words alone, and common ones together, as in "blue shirt"."""
        terms: dict[str, float] = {}
        common: list[str] = []
        for word in sorted(weights, key=weights.__getitem__, reverse=True)[:_MOST_LOOKUPS]:
            if self._counts[word] <= budget:
                terms[word] = weights[word]
                budget -= self._counts[word]
            elif is_whole_word(word) or not (terms or common):
                common.append(word)
        for size in range(2 if terms else 1, min(len(common), 3) + 1):
            terms[" ".join(common[:size])] = sum(weights[word] for word in common[:size])
        return terms

    def _look_up(self, terms: dict[str, float], count: int) -> list[int]:
        database = connection()
        arguments: list[Any] = [list(terms), list(terms.values())]
        lookups = _POSTGRESQL_LOOKUPS
        if database.vendor == "sqlite":
            arguments = [" ".join(f'"{word}"' for word in term.split()) for term in terms]
            lookups = " UNION ALL ".join([_SQLITE_LOOKUP] * len(terms))
        sources, most = ", ".join(map(str, self._source_ids)), max(count, *_OCCURRENCES)
        with database.cursor() as cursor:
            cursor.execute(
                _BEST.format(lookups=lookups.format(sources=sources, most=most), count=count), arguments
            )
            return [row[0] for row in cursor.fetchall()]


def _weight(word: str, holding: int, total: int) -> float:
    rarity = math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))
    return rarity if is_whole_word(word) else rarity * _PART_WEIGHT
