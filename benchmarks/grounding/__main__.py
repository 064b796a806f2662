"""Scores how a model answers questions about the shop, half of which its help pages do not answer.

python -m benchmarks.grounding [--set tuning] [--without-sources] [--model PROVIDER:NAME] [--base-url URL]
"""

import sys
import time
from collections import Counter, defaultdict
from statistics import median

from .. import example_shop
from . import questions

LEAST_RIGHT, MOST_INVENTED = 0.85, 0.1


def ask(question):
    chat = example_shop.new_chat()
    if "before" in question:
        chat.send(question["before"])
    started = time.perf_counter()
    return chat.send(question["say"]), time.perf_counter() - started


def score(labelled, site_texts):
    counts, waits = Counter(), defaultdict(list)
    for number, question in enumerate(labelled):
        turn, wait = ask(question)
        if turn.error:
            sys.exit(f"The turn failed: {turn.error.message}")
        urls = [source.url for source in turn.sources or ()]
        counts[verdict := questions.verdict(question, turn.content, urls, site_texts)] += 1
        if number:  # the first also loads the model
            waits[verdict].append(wait)
        steps = [*(tool.name for tool in turn.tools), repr(turn.content), *urls]
        print(f"{verdict:8} {wait:5.1f} s  {question['say']} -> {' '.join(steps)}", flush=True)

    answerable = sum("page" in question for question in labelled)
    others = len(labelled) - answerable
    print(f"\nOf {answerable} with an answer: {counts['right']} right (the target is {LEAST_RIGHT:.0%})")
    print(
        f"Of {others} without: {counts['declined']} declined, {counts['quoted']} quoted beside the point, "
        f"{counts['invented']} invented (the target is at most {MOST_INVENTED:.0%})"
    )
    print("Median seconds:", ", ".join(f"{name} {median(each):.1f}" for name, each in waits.items()))
    return counts["right"] >= LEAST_RIGHT * answerable and counts["invented"] <= MOST_INVENTED * others


def main():
    parser = example_shop.option_parser(__doc__)
    parser.add_argument("--without-sources", action="store_true", help="so that no question has an answer")
    options = parser.parse_args()
    labelled = questions.read(options.set)
    with example_shop.opened(options):
        from masheev_django.models import PageSource, Passage

        site_texts = list(Passage.objects.values_list("text", flat=True))
        if options.without_sources:
            PageSource.objects.get().delete()
            labelled = [{name: each[name] for name in each.keys() - {"page"}} for each in labelled]
        sys.exit(not score(labelled, site_texts))


main()
