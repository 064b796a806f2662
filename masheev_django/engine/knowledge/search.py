"""Finds the documents that best answer a question, by its words, its meaning and the talk before it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import NamedTuple

from django.db.models.functions import Length

from ...conf import config
from ...models import Passage
from ...text import storable
from .access import Access, document_id
from .by_meaning import MeaningSearch
from .by_words import WordSearch
from .embedding import embed_questions, embedder_name
from .hits import Hit, load_hits

logger = logging.getLogger("masheev.knowledge")

_QUESTION_CHARS, _EARLIER_CHARS = 1000, 600
_WEIGHTS = (1, 0.45)  # of the question, and of the exchange before it
_WORDS_WEIGHT = 0.35  # of the best match by words, beside a cosine
_LEAST_SIMILARITY = 0.2  # for a passage that shares no word
# How many candidates each kind of search gives. A visitor who may read few of them gets a deeper search.
_BY_WORDS, _BY_MEANING, _DEEPER = 50, 200, 5000
# A document's other passages come too, if they match nearly as well and there is room.
_NEARLY_AS_WELL, _HIT_CHARS = 0.75, 1500
_WORTH_SHOWING = 0.4  # of the best hit's score


class _Match(NamedTuple):
    score: float
    similarity: float | None
    passage: int
    document: int
    chars: int


def search(access: Access, query: str, earlier: Sequence[str] = (), limit: int = 5) -> list[Hit]:
    """`earlier` is the conversation's messages before the question. It runs the site's code."""
    texts = [storable(query).strip()[:_QUESTION_CHARS]]
    if not (access.sources and texts[0] and limit > 0):
        return []
    if exchange := storable("\n".join(earlier[-2:])).strip()[:_EARLIER_CHARS]:
        texts.append(exchange)
    searching = _Search(access, texts, limit)
    best = searching.best_documents()
    loaded = load_hits(access, [ids for ids, _ in best])
    if len(loaded) < len(best):  # a page was read again, and has changed or gone
        best = searching.best_documents()
        loaded = load_hits(access, [ids for ids, _ in best])
    return [
        replace(loaded[ids[0]], score=match.score, similarity=match.similarity, row_ids=ids)
        for ids, match in best
        if ids[0] in loaded
    ]


def worth_showing(hits: list[Hit]) -> list[Hit]:
    """Leaves out hits that are far worse than the best, since the model's reading is paid for."""
    return [hit for hit in hits if hit.score >= hits[0].score * _WORTH_SHOWING]


class _Search:
    def __init__(self, access: Access, texts: list[str], limit: int) -> None:
        self._access, self._limit, self._weights = access, limit, _WEIGHTS[: len(texts)]
        states = access.states.values()
        self._words = WordSearch(texts, states)
        self._meaning: MeaningSearch | None = None
        settings = config().embeddings
        if settings and (vectors := embed_questions(settings, texts)) is not None and vectors.any():
            self._meaning = MeaningSearch(vectors, embedder_name(settings), states)

    def best_documents(self) -> list[tuple[list[int], _Match]]:
        """Returns each one's `row_ids` and its best match."""
        try:
            matches = self._rank(self._candidates())
        except Exception:
            if not self._meaning:
                raise
            logger.exception("The search by meaning failed, so it goes by words alone.")
            self._meaning = None
            matches = self._rank(self._candidates())
        by_document: dict[int, list[_Match]] = {}
        for match in matches:
            by_document.setdefault(match.document, []).append(match)
        return [
            ([document, *_passages_to_show(each)], each[0])
            for document, each in islice(by_document.items(), self._limit)
        ]

    def _candidates(self) -> set[int]:
        """Returns passages that the visitor may read."""
        sizes = max(_BY_WORDS, 4 * self._limit), max(_BY_MEANING, 8 * self._limit)
        for by_words, by_meaning in (sizes, (_DEEPER, _DEEPER)):
            lists = [(ids, by_words, sizes[0]) for ids in self._words.candidates(by_words)]
            if self._meaning:
                lists.append((self._meaning.candidates(self._weights, by_meaning), by_meaning, sizes[1]))
            documents = self._readable({each for ids, _, _ in lists for each in ids})
            if all(
                len(ids) < asked or len({documents[each] for each in ids if each in documents}) >= self._limit
                for ids, asked, _ in lists
            ):
                break
        return {each for ids, _, size in lists for each in _best(ids, documents, size)}

    def _readable(self, passage_ids: set[int]) -> dict[int, int]:
        """Returns the document's row for each passage that the visitor may read."""
        rows = Passage.objects.filter(pk__in=passage_ids).values_list(
            "pk", "document", "source", "document__key", "document__key_is_number"
        )
        named = [
            (pk, document, (source, document_id(key, number))) for pk, document, source, key, number in rows
        ]
        allowed = self._access.allowed(name for _, _, name in named)
        return {pk: document for pk, document, name in named if name in allowed}

    def _rank(self, passage_ids: set[int]) -> list[_Match]:
        rows = list(
            Passage.objects.filter(pk__in=passage_ids).values_list(
                "pk", "document", Length("text"), "words", "embedder", "vector"
            )
        )
        by_words = [self._words.scores(row[3]) for row in rows]
        tops = [max(column) or 1 for column in zip(*by_words, strict=True)]
        by_meaning = self._meaning.similarities([row[4:] for row in rows]) if self._meaning else []
        matches = []
        for row, scores, cosines in zip_longest(rows, by_words, by_meaning):
            words = sum(w * score / top for w, score, top in zip(self._weights, scores, tops, strict=True))
            if cosines is None:  # it is not embedded yet, so its words stand for its meaning too
                matches.append(_Match(words * 2 * _WORDS_WEIGHT, None, *row[:3]))
            elif words or max(cosines) >= _LEAST_SIMILARITY:
                meaning = sum(w * cosine for w, cosine in zip(self._weights, cosines, strict=True))
                matches.append(_Match(words * _WORDS_WEIGHT + meaning, cosines[0], *row[:3]))
        return sorted(
            (each for each in matches if each.score > 0), key=lambda each: (-each.score, each.passage)
        )


def _best(passage_ids: list[int], documents: dict[int, int], count: int) -> list[int]:
    """Takes the first readable passages, and the first of each document, since a long one may hide others."""
    readable = [each for each in passage_ids if each in documents]
    firsts: dict[int, int] = {}
    for each in readable:
        firsts.setdefault(documents[each], each)
    return [*readable[:count], *islice(firsts.values(), count)]


def _passages_to_show(matches: list[_Match]) -> list[int]:
    shown, chars = [matches[0].passage], matches[0].chars
    for match in matches[1:]:
        if match.score >= matches[0].score * _NEARLY_AS_WELL and chars + match.chars <= _HIT_CHARS:
            shown.append(match.passage)
            chars += match.chars or _HIT_CHARS // 10
    return shown
