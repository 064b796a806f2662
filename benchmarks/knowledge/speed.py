"""The time of a search, and the memory that the index adds to a process that only searches."""

import multiprocessing
import random
import time
from itertools import islice
from statistics import median, quantiles

import numpy
import psutil
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.test import override_settings

from masheev_django import Document, knowledge_source
from masheev_django.conf import config
from masheev_django.engine.knowledge.embedding import load_embedder
from masheev_django.knowledge import search
from masheev_django.models import Passage
from masheev_django.providers.embeddings.local import LocalEmbedder

from . import data, peer

DIMENSIONS = 384
MOST_FOR_THE_PEER = 10_000
MOST_MILLISECONDS, MOST_MEGABYTES = 100, 150


class MadeUpPassages(LocalEmbedder):
    """Embeds questions for real. Embedding the passages too would take half an hour."""

    batch_size = 500

    def embed(self, texts):
        return numpy.random.default_rng().normal(size=(len(texts), DIMENSIONS))

    def embed_questions(self, texts):
        return super().embed(texts)


def timed(find, questions):
    times = []
    for question in questions:
        started = time.perf_counter()
        find(question)
        times.append((time.perf_counter() - started) * 1000)
    return times


def private_megabytes():
    return psutil.Process().memory_full_info().uss / 1e6


def search_all(questions):
    before = private_megabytes()
    load_embedder(config().embeddings).embed_questions(["A first question."])
    with_model = private_megabytes()
    times = timed(lambda each: search(each["question"], history=each["history"]), questions)
    return times, with_model - before, private_megabytes() - with_model


def in_a_process(work, *arguments):
    connections.close_all()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(work, arguments)


DOCUMENTS = []  # the source's, which only the process that indexes loads


def index(count):
    DOCUMENTS.extend(islice(data.package_docs(), count))
    started = time.perf_counter()
    call_command("masheev_index", verbosity=0)
    seconds = time.perf_counter() - started
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # as autovacuum soon would
    # Questions whose words are frequent in these documents, each after an exchange about them.
    asked = [
        {"question": " ".join(text.split()[:14]), "history": [{"role": "assistant", "content": text[-400:]}]}
        for _, text in random.Random(1).sample(DOCUMENTS, 200)
    ]
    return seconds, Passage.objects.count(), asked


def time_the_peer(count, questions):
    documents = [(str(at), *each) for at, each in enumerate(islice(data.package_docs(), count))]
    find = peer.build(documents, numpy.random.default_rng(1).normal(size=(count, DIMENSIONS)))
    return timed(lambda each: find(each["question"]), questions)


def describe(times):
    return f"median {median(times):.1f} ms, p95 {quantiles(times, n=20)[-1]:.1f} ms"


def measure(options):
    @knowledge_source(public=True)
    def package_docs():
        assert DOCUMENTS, "only the process that indexes may read the source"
        return (Document(id=at, title=title, text=text) for at, (title, text) in enumerate(DOCUMENTS))

    met = True
    with override_settings(
        MASHEEV=settings.MASHEEV | {"EMBEDDINGS": {"PROVIDER": f"{__name__}.MadeUpPassages"}}
    ):
        for count in options.passages:
            seconds, passages, asked = in_a_process(index, count)
            questions = [*asked, *data.read(options.data, "questions")]
            times, model, added = in_a_process(search_all, questions)
            print(
                f"{passages:,} passages: {describe(times)}, first search {times[0]:.0f} ms; the index adds "
                f"{added:.0f} MB and the model {model:.0f} MB; indexing took {seconds:.0f} s",
                flush=True,
            )
            met = met and quantiles(times, n=20)[-1] < MOST_MILLISECONDS and added < MOST_MEGABYTES
            if count <= MOST_FOR_THE_PEER and peer.is_wanted(options):
                theirs = in_a_process(time_the_peer, count, questions[::4])
                print(f"LlamaIndex: {describe(theirs)}; ours is {median(times) / median(theirs):.2f} of that")
                met = met and median(times) <= median(theirs) / 2
    return met
