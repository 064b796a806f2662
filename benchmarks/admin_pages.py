"""Each admin page with 1,000 conversations and with 100,000: `python -m benchmarks.admin_pages`.

It starts its own PostgreSQL. A time is that of a whole request, through Django's test client.
"""

import argparse
import os
import statistics
import sys
import time
from functools import cache

import django
from django.conf import settings
from django.db import connection, connections
from django.test import Client, override_settings
from django.test.utils import CaptureQueriesContext

from tests.support.services import PostgreSQL

from .admin_rows import change_some, count_results, fill

SIZES = {"small": 1_000, "large": 100_000}
SLOWEST_ALLOWED = 2


def pages():
    from masheev_django.models import Approval

    approval = Approval.objects.filter(state="pending").latest("created_at")
    inbox, conversation = f"inbox/{approval.inbox_id}", f"conversation/{approval.conversation_id}"
    states = ("waiting", "person", "taken", "failed", "unknown", "thumbs-down")
    return {
        "inbox list": "inbox/",
        "inbox": f"{inbox}/change/",
        "try it": f"{inbox}/try/",
        "usage": f"{inbox}/usage/",
        "results": f"{inbox}/results/",
        "results, 90 days, comments": f"{inbox}/results/?days=90&comments=1",
        "knowledge": f"{inbox}/knowledge/",
        "delete an inbox": f"{inbox}/delete/",
        "queue": "queue/",
        "queue, live": "queue/live/",
        "queue, mine": "queue/live/?whose=mine",
        "queue, count": "queue/count/",
        "approval queue": "approval/",
        "approvals, declined": "approval/?show=declined",
        "approvals, all": "approval/?show=all",
        "approval": f"approval/{approval.pk}/change/",
        "approval, live": f"approval/{approval.pk}/live/",
        "conversations": "conversation/",
        "conversations, one visitor": "conversation/?visitor=user:7",
        "conversations, page 10": "conversation/?p=10",
        "conversations, one inbox": "conversation/?inbox=2",
        **{f"conversations, {state}": f"conversation/?show={state}" for state in states},
        "transcript": f"{conversation}/change/",
        "transcript, live": f"{conversation}/live/",
        "delete a conversation": f"{conversation}/delete/",
        "a visitor's data": "conversation/visitor/?q=customer7",
        "a visitor's data, a guest": "conversation/visitor/?q=Anonymous+0a1b2c",
        "a visitor's data, an address": "conversation/visitor/?q=customer7@mail.example",
        "API keys": "apikey/",
        "search, a common word": "conversation/?q=order",
        "search, a word in 14%": "conversation/?q=spout",
        "search, a word in 4%": "conversation/?q=teapot",
        "search, a word in 1%": "conversation/?q=handle",
        "search, a rare word": "conversation/?q=marmalade",
        "search, a common and a rare word": "conversation/?q=order+marmalade",
        "search, an order number": "conversation/?q=777",
        "search, a tool": "conversation/?q=echo",
        "search, an email address": "conversation/?q=customer7@mail.example",
        "search, a username": "conversation/?q=customer7",
    }


@cache
def connection_to(name):
    opened = connection.copy()
    opened.settings_dict["NAME"] = name
    return opened


def use(name):
    """Each database keeps its connection, so that the sizes can take turns request by request."""
    connections["default"] = connection_to(name)


def prepare(size):
    from django.contrib.auth.models import User
    from django.core.management import call_command

    use("postgres")
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {size}")
    use(size)
    call_command("migrate", verbosity=0)
    fill(SIZES[size])
    started = time.perf_counter()
    count_results()
    print(f"Counting {SIZES[size]:,} conversations' results took {time.perf_counter() - started:.1f} s.")
    client = Client()
    client.force_login(User.objects.create_superuser("operator"))
    return client, pages()


def request(client, path):
    """Returns the request's milliseconds."""
    if "/results/" in path:
        change_some()
    started = time.perf_counter()
    assert client.get(f"/admin/masheev/{path}").status_code == 200, path
    return (time.perf_counter() - started) * 1000


def count_queries(client, path):
    request(client, path)  # the first fills caches
    with CaptureQueriesContext(connection) as queries:
        request(client, path)
    return len(queries) - ("/results/" in path)


def report(sites, repeats):
    """Says whether every page kept to the target. The sizes take turns, so that both meet the same noise."""
    print("| page | queries | 1,000 (ms) | 100,000 (ms) | ratio |\n|---|---|---|---|---|")
    met = True
    for name in sites["small"][1]:
        counts, times = {}, {size: [] for size in sites}
        for _ in range(repeats):
            for size, (client, paths) in sites.items():
                use(size)
                counts[size] = counts.get(size) or count_queries(client, paths[name])
                times[size].append(request(client, paths[name]))
        small, large = (statistics.median(times[size]) for size in SIZES)
        queries = " and ".join(map(str, dict.fromkeys(counts.values())))
        print(f"| {name} | {queries} | {small:.1f} | {large:.1f} | {large / small:.2f} |", flush=True)
        # A search that has not found enough among the latest conversations asks once more.
        most_queries = counts["small"] + name.startswith("search")
        met &= counts["large"] <= most_queries and large <= small * SLOWEST_ALLOWED
    return met


def two_inboxes(request):
    from masheev_django.models import Inbox

    return Inbox.objects.filter(pk__in=[1, 2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=25, help="to each page at each size")
    parser.add_argument(
        "--scoped", action="store_true", help="as an operator who sees two of the three inboxes"
    )
    options = parser.parse_args()
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE="postgresql")
    with PostgreSQL() as server:
        settings.DATABASES["default"].update(server.database)
        django.setup()
        sites = {size: prepare(size) for size in SIZES}
        scope = {"OPERATOR_INBOXES": two_inboxes} if options.scoped else {}
        priced = {"default": settings.MASHEEV["MODELS"]["default"] | {"PRICES": {"INPUT": 2, "OUTPUT": 8}}}
        with override_settings(MASHEEV=settings.MASHEEV | scope | {"MODELS": priced}):
            met = report(sites, options.requests)
        for name in ("postgres", *SIZES):
            connection_to(name).close()
    return met


if __name__ == "__main__":
    sys.exit(0 if main() else "A page's queries grew, or it took more than twice as long.")
