"""The held-out requests only measure the embedded model if its prompts were not tuned on them."""

import inspect
import re
from difflib import SequenceMatcher
from itertools import product

from benchmarks.tool_choice import cases
from masheev_django.providers.local import prompt

MOST_ALIKE = 0.65  # "hey there" and "hi there" score 0.82


def wording(text):
    return " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold())))


def test_no_held_out_request_is_worded_like_one_that_was_tuned_on():
    held_out = [case["say"] for case in cases.read("held_out")["requests"]]
    seen = [case["say"] for case in cases.read("tuning")["requests"]]
    seen += [chat["said"] for chat in cases.read("chats").values()]
    seen += re.findall(r'^"(.+)" -> ', inspect.getsource(prompt), re.MULTILINE)
    alike = [
        pair
        for pair in product(held_out, seen)
        if SequenceMatcher(None, *map(wording, pair)).ratio() > MOST_ALIKE
    ]
    assert held_out and not alike
