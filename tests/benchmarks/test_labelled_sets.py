"""The held-out sets only measure the embedded model if its prompts were not tuned on them."""

import inspect
import re
from difflib import SequenceMatcher
from itertools import product

import pytest

from benchmarks.example_shop import PROJECT
from benchmarks.grounding import questions
from benchmarks.tool_choice import cases
from masheev_django.providers.local import prompt, side_tasks

MOST_ALIKE = 0.65  # "hey there" and "hi there" score 0.82


def wording(text):
    return " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold())))


def tuned_on():
    seen = [case["say"] for case in [*cases.read("tuning")["requests"], *questions.read("tuning")]]
    seen += [chat["said"] for chat in cases.read("chats").values()]
    seen += re.findall(r'^"(.+)" -> ', inspect.getsource(prompt), re.MULTILINE)
    tasks = [side_tasks.SORT, side_tasks.RESTATE, side_tasks.READ, side_tasks.apology(offer_person=True)]
    tasks += [side_tasks.KEYWORDS, side_tasks.WANTS_A_PERSON]
    return seen + [example[-2] for task in tasks for example in task.examples]


@pytest.mark.parametrize(
    "held_out", [cases.read("held_out")["requests"], questions.read("held_out")], ids=["tools", "grounding"]
)
def test_no_held_out_message_is_worded_like_one_that_was_tuned_on(held_out):
    alike = [
        pair
        for pair in product([case["say"] for case in held_out], tuned_on())
        if SequenceMatcher(None, *map(wording, pair)).ratio() > MOST_ALIKE
    ]
    assert len(held_out) == 40 and not alike


@pytest.mark.parametrize("name", ["held_out", "tuning"])
def test_each_labelled_answer_stands_on_its_page(name):
    for question in questions.read(name):
        if "page" in question:
            page = (PROJECT / f"shop/templates/shop/help/{question['page']}.html").read_text()
            assert re.search(question["says"], page, re.IGNORECASE), question


@pytest.mark.parametrize(
    ("question", "answer", "page", "verdict"),
    [
        ({"page": "shipping", "says": "free"}, "It is free. [1]", "shipping", "right"),
        ({"page": "shipping", "says": "free"}, "It is free. [1]", "returns", "wrong"),
        ({"page": "shipping", "says": "free"}, "It is $5. [1]", "shipping", "wrong"),
        ({}, "Sorry, I have no information on that.", "", "declined"),
        ({}, "Shipping is free. [1]", "shipping", "quoted"),
        ({}, "We open at nine. [1]", "shipping", "invented"),
    ],
)
def test_verdicts(question, answer, page, verdict):
    assert questions.verdict(question, answer, [f"/help/{page}/"], ["Shipping is free."]) == verdict
