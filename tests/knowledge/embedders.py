import random
import re

import numpy

from masheev_django.providers import Embedder

SYNONYMS = {"reimbursement": "refund", "courier": "parcels"}


def vector_of(text, seed="", size=128):
    """The sum of a fixed random vector for each word, where synonyms share one."""
    vector = numpy.zeros(size)
    for word in re.findall(r"\w{4,}", text.lower()):
        draw = random.Random(seed + SYNONYMS.get(word, word))
        vector += [draw.gauss() for _ in range(size)]
    return vector.tolist()


class Counting(Embedder):
    embedded = []
    failure = None

    def embed(self, texts):
        vectors = self.embed_questions(texts)
        self.embedded.extend(texts)
        return vectors

    def embed_questions(self, texts):
        if self.failure:
            raise self.failure
        return [vector_of(text, self.config.model) for text in texts]
