"""Recall at 5: the share of a question's relevant passages that are among the first five hits."""

import random
from statistics import mean

from django.conf import settings
from django.core.management import call_command
from django.test import override_settings

from masheev_django import Document, knowledge_source
from masheev_django.knowledge import search

from . import data, peer

TARGETS = {"with history": 0.88, "without": 0.80, "with another's history": 0.77}


def recall(questions, find):
    return mean(
        len(set(find(each)) & set(each["relevant"])) / len(set(each["relevant"])) for each in questions
    )


def our_recalls(questions):
    def find(question):
        return [hit.id for hit in search(question["question"], history=question["history"])]

    def opening(question):
        return question["history"][0]["content"] if question["history"] else question["question"]

    draw = random.Random(1)

    def another(question):
        others = [each for each in questions if each["history"] and opening(each) != opening(question)]
        return draw.choice(others)["history"]

    histories = (lambda question: question["history"], lambda question: [], another)
    return {
        name: recall([question | {"history": history(question)} for question in questions], find)
        for name, history in zip(TARGETS, histories, strict=True)
    }


def show(label, recalls):
    print(label, *(f"{name} {value:.3f}" for name, value in recalls.items()), sep=" | ", flush=True)


def measure(options):
    passages = data.read(options.data, "passages")
    questions = [each for each in data.read(options.data, "questions") if each["relevant"]]
    knowledge_source(name="passages", public=True)(lambda: (Document(**passage) for passage in passages))
    call_command("masheev_index", verbosity=0)
    show("By words alone", our_recalls(questions))
    with override_settings(MASHEEV=settings.MASHEEV | {"EMBEDDINGS": {"PROVIDER": "local"}}):
        call_command("masheev_index", verbosity=0)
        show("With the local model", ours := our_recalls(questions))
    met = all(ours[name] >= target for name, target in TARGETS.items())
    if peer.is_wanted(options):
        find = peer.build([(each["id"], each["title"], each["text"]) for each in passages])
        theirs = recall(questions, lambda question: find(question["question"]))
        ratios = {name: (1 - value) / (1 - theirs) for name, value in ours.items()}
        show("LlamaIndex, which takes no history", {"recall": theirs})
        show("Our misses as a share of its", ratios)
        met = met and ratios["with history"] <= 0.5
    return met
