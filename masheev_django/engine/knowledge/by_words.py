"""Search by words. The database's full-text index finds candidates, and BM25 ranks them the same on both."""

import json
import math
from collections import Counter
from collections.abc import Collection, Sequence

from django.db.models import Sum

from ...documents.words import is_whole_word, words
from ...models import IndexedSource, WordCount
from ..base.db import connection

_K1, _B = 1.2, 0.75  # BM25's usual constants
_PART_WEIGHT = 0.3  # of a word's start, or a single character
_MOST_WORDS = 200  # of one text
# Candidates come from the rarest words that together occur about this often, which bounds a search's cost.
_OCCURRENCES = 6000

_CANDIDATES = {
    "sqlite": """
        SELECT passage.id FROM masheev_passage_words
        CROSS JOIN masheev_passage passage ON passage.id = masheev_passage_words.rowid
        WHERE masheev_passage_words MATCH (
            SELECT group_concat('"' || key || '"', ' OR ') FROM json_each(%(weights)s)
        ) AND passage.source_id IN (SELECT value FROM json_each(%(sources)s))
        ORDER BY bm25(masheev_passage_words) LIMIT %(count)s
    """,
    # ts_rank knows nothing of how rare a word is, so each is looked up by itself and then weighed.
    "postgresql": """
        SELECT found.id FROM json_each_text(CAST(%(weights)s AS text)::json) word,
        plainto_tsquery('simple', word.key) query,
        LATERAL (
            SELECT id, ts_rank(search, query, 1) AS rank FROM masheev_passage
            WHERE search @@ query
            AND source_id + 0 = ANY(translate(CAST(%(sources)s AS text), '[]', '{}')::bigint[])
            OFFSET 0
        ) found
        GROUP BY found.id ORDER BY sum(word.value::float * found.rank) DESC LIMIT %(count)s
    """,
}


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
        return [self._candidates(weights, count) for weights in self._weights if weights]

    def scores(self, passage_words: str) -> list[float]:
        listed = passage_words.split()
        found = Counter(filter(self._counts.__contains__, listed))
        damping = _K1 * (1 - _B + _B * len(listed) / self._usual_length)
        return [
            sum(weights.get(word, 0) * times / (times + damping) for word, times in found.items())
            for weights in self._weights
        ]

    def _candidates(self, weights: dict[str, float], count: int) -> list[int]:
        chosen: dict[str, float] = {}
        occurrences = 0
        for word in sorted(weights, key=weights.__getitem__, reverse=True):
            if not chosen or occurrences + self._counts[word] <= _OCCURRENCES:
                chosen[word] = weights[word]
                occurrences += self._counts[word]
        arguments = {
            "weights": json.dumps(chosen, ensure_ascii=False),
            "sources": json.dumps(self._source_ids),
        }
        database = connection()
        with database.cursor() as cursor:
            cursor.execute(_CANDIDATES[database.vendor], {**arguments, "count": count})
            return [row[0] for row in cursor.fetchall()]


def _weight(word: str, holding: int, total: int) -> float:
    rarity = math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))
    return rarity if is_whole_word(word) else rarity * _PART_WEIGHT
