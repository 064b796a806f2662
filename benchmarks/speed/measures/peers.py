"""Measures that are taken beside a peer."""

import math

from ..ag_ui_chat import APPROVED_CALL, CLIENT_CALL, AgUiChat
from ..bench import cpu_ms
from ..chats import FirstVisit, HttpChat
from ..plan import BURST, PACED, Plan
from ..rows import Target
from ..servers import AG_UI, AI_ASSISTANT, OURS

_BEARABLE_MS = 250


async def _side_by_side(bench, plan, count, *, peer=AG_UI, chat=None, at_once=1, **options):
    return await bench.interleave(
        bench.turns(await bench.site(), plan, count, chat=chat, at_once=at_once),
        bench.turns(await bench.site(peer), plan, count, at_once=at_once),
        **options,
    )


async def _cpu(bench, label, plan, count, *, at_most=None, peer=AG_UI, **options):
    ours, theirs = await _side_by_side(bench, plan, count, peer=peer, **options)
    return [Target(label, "ms", cpu_ms(ours), peer, cpu_ms(theirs), at_most)]


def _percentile_ms(seconds, percent):
    """By nearest rank."""
    return sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1] * 1000 if seconds else None


def _first_text_rows(label, sides):
    ours, theirs = ([turn.first_text for each in rounds for turn in each.results] for rounds in sides)
    return [
        Target(f"{label}, {name}", "ms", _percentile_ms(ours, at), AG_UI, _percentile_ms(theirs, at), 0.5)
        for name, at in (("median", 50), ("p99", 99))
    ]


async def burst(bench):
    return await _cpu(bench, "CPU per turn, burst", BURST, bench.size(20, 15), at_most=0.25)


async def paced(bench):
    options = {"at_once": 20, "rounds": 3, "warm_up": False}
    return await _cpu(bench, "CPU per turn, paced", PACED, bench.size(40, 20), at_most=0.25, **options)


async def http(bench):
    options = {"peer": AI_ASSISTANT, "chat": HttpChat}
    return await _cpu(bench, "CPU per turn, over HTTP", BURST, bench.size(20, 15), at_most=0.5, **options)


async def first_visit(bench):
    label = "CPU per turn, with a new session and socket"
    return await _cpu(bench, label, BURST, 10, chat=FirstVisit)


async def client_tool(bench):
    return await _cpu(bench, "CPU per client-tool turn, AG-UI", CLIENT_CALL, 10, at_most=0.5, chat=AgUiChat)


async def approval(bench):
    return await _cpu(bench, "CPU per approved turn, AG-UI", APPROVED_CALL, 10, at_most=0.5, chat=AgUiChat)


async def first_text(bench):
    # Everything up to the first word is as in a paced turn. A short answer allows enough turns for a p99.
    sides = await _side_by_side(bench, Plan(words=3, pause=PACED.pause), bench.size(40, 15))
    return _first_text_rows("Delay to first text, alone", sides)


async def crowd(bench):
    sides = await _side_by_side(bench, PACED, bench.size(100, 50), at_once=50, rounds=2, warm_up=False)
    return _first_text_rows("Delay to first text, 50 turns at once", sides)


async def _carries(bench, site, at_once):
    """Both the first word and the last must come in time, or a server could pass by falling behind."""
    for _ in range(2):  # a near miss is tried again, since one hiccup of the machine can cause it
        done = await bench.turns(site, PACED, at_once * 2, at_once=at_once)()
        delay = _percentile_ms([max(turn) for turn in done.results], 99)
        print(f"  {site.product}, {at_once} at once: p99 {delay:.0f} ms", flush=True)
        if not _BEARABLE_MS < delay < 2 * _BEARABLE_MS:
            break
    return delay <= _BEARABLE_MS


async def _capacity(bench, site):
    """Doubles the load until it is too much, then halves the gap between what passed and what failed."""
    passed, failed = 0, 8
    while await _carries(bench, site, failed):
        passed, failed = failed, failed * 2
    for _ in range(bench.size(3, 1)):
        middle = (passed + failed) // 2
        passed, failed = (middle, failed) if await _carries(bench, site, middle) else (passed, middle)
    return passed


async def capacity(bench):
    sites = [await bench.site(product) for product in (OURS, AG_UI)]
    ours, theirs = [site and await _capacity(bench, site) for site in sites]
    label = f"Paced turns at once, p99 delay within {_BEARABLE_MS} ms"
    return [Target(label, "", ours, AG_UI, theirs, at_least=4)]
