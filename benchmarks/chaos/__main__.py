"""python -m benchmarks.chaos: exits with 1 if any promise was broken, and then keeps the servers' logs."""

import argparse
import math
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from tests.support.visitor import Visitor, body_of

from ..logs import run_keeping_logs
from . import __doc__ as purpose
from .client import Tab
from .cluster import Cluster
from .judge import endings, events_of, judge, judge_budget
from .ledger import Ledger
from .plans import CRASH, PAGE_TOOLS, PAUSE, aimed_plan, random_plan


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks.chaos", description=purpose)
    parser.add_argument("--turns", type=int, default=2000)
    parser.add_argument("--visitors", type=int, default=25, help="each has two conversations at once")
    parser.add_argument("--every", type=float, default=4, help="seconds between kills")
    parser.add_argument("--seed", type=int, default=1, help="fixes the plans, though not the timing")
    safeguards = ["claim", "fence", "fingerprint"]
    parser.add_argument("--without", choices=safeguards, help="remove a safeguard; it should fail")
    parser.add_argument("--logs", type=Path, help="a folder for the ledger and logs, kept if the run fails")
    return parser.parse_args()


def open_tabs(cluster, seed):
    visitor = Visitor(cluster.urls[0]).open(tools=PAGE_TOOLS)
    conversations = [body_of(visitor.post("conversations/"))["conversationId"] for _ in range(2)]
    return [
        Tab(Random(f"{seed}:{index}"), cluster.urls, visitor.token, conversation_id)
        for index, conversation_id in enumerate(conversations)
    ]


def chat(tab, name, turns, seed):
    """A visitor's two tabs refund the same orders, so that their refunds race."""
    rng = Random(f"{seed}:{name}")
    while (number := len(tab.record.sent)) < turns and not tab.record.hanging:
        order = f"order-{name[:-1]}-{number // 3}"
        plan, hurried = (random_plan(rng, f"{name}-{number + step}", order) for step in (0, 1))
        then = rng.choices([None, "stop", hurried if number + 1 < turns else None], [90, 5, 5])[0]
        tab.converse(plan, then=then)


def suffer(cluster, tab, mishap):
    """Chance might never hit the narrowest windows, so one turn aims at each."""
    tab.converse(aimed_plan("aimed", mishap))
    if mishap == PAUSE:
        cluster.may_wake.set()
        time.sleep(3)  # nothing should come of its waking, so there is nothing to wait for
        tab.converse({"key": "after", "rounds": []})


def run(cluster, options):
    names = [f"v{number}{side}" for number in range(options.visitors) for side in "ab"]
    tabs = [tab for number in range(options.visitors) for tab in open_tabs(cluster, (options.seed, number))]
    aimed = open_tabs(cluster, options.seed)
    for tab, url in zip(aimed, cluster.urls, strict=False):  # apart, so that each mishap takes its course
        tab.connect(url)
    turns = math.ceil(options.turns / max(1, len(tabs)))
    pool = ThreadPoolExecutor(len(tabs) + 2)
    chats = [pool.submit(chat, tab, name, turns, options.seed) for tab, name in zip(tabs, names, strict=True)]
    chats += [pool.submit(suffer, cluster, *pair) for pair in zip(aimed, (CRASH, PAUSE), strict=True)]
    cluster.wreak_havoc(Random(options.seed), options.every, lambda: all(each.done() for each in chats))
    for each in chats:
        each.result()
    for tab in (*tabs, *aimed):
        tab.disconnect()
        tab.fetch_transcript()
    return [tab.record for tab in (*tabs, *aimed)]


def report(cluster, records, seconds):
    def tally(values):
        return ", ".join(f"{count} {name}" for name, count in Counter(values).most_common()) or "none"

    durations = [duration for record in records for duration in record.durations] or [0]
    print(f"{sum(len(record.sent) for record in records)} messages in {seconds:.0f} s")
    print("blows:", tally(cluster.blows))
    print("turns:", tally(turn["status"] for record in records for turn in endings(record)))
    print("calls:", tally(done["state"] for record in records for done in events_of(record, "action:done")))
    budget, billed = cluster.read_budget(), sum(cluster.billed)
    print(f"tokens: {billed} billed, {budget['spent']} charged, of which {budget['estimated']} estimated")
    print(f"seconds a turn: median {statistics.median(durations):.1f}, longest {max(durations):.1f}\n")
    faults = judge(records, Ledger(cluster.directory).read()) | {"invalid histories": cluster.model.faults}
    faults |= judge_budget(budget, billed)
    for promise, evidence in faults.items():
        print(f"{len(evidence):4} {promise}", *evidence[:5], sep="\n       ")
    return not any(faults.values())


def main(options, directory):
    with Cluster(directory, options.without) as cluster:
        cluster.start()
        started = time.monotonic()
        return report(cluster, run(cluster, options), time.monotonic() - started)


if __name__ == "__main__":
    run_keeping_logs("chaos", main, parse_arguments())
