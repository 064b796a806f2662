"""Scores how often a model picks the shop's right tool and arguments, or rightly none.

python -m benchmarks.tool_choice [--set tuning] [--model PROVIDER:NAME] [--base-url URL]
"""

import asyncio
import sys
import time
from dataclasses import replace
from statistics import median

import psutil

from masheev_django.conf import config
from masheev_django.providers import provider_class

from .. import example_shop
from . import cases

TARGET = 0.85


def private_bytes():
    """Of this process's children, where the local model lives. Mapped files are the system's to reclaim."""
    sizes = [child.memory_info() for child in psutil.Process().children()]
    return sum(size.rss - getattr(size, "shared", 0) for size in sizes)


def request_for(case):
    """What the shop sends its model for a case, passages included, with the case's calls in the history."""
    from masheev_django.testing import scripted_model

    earlier, chat = cases.earlier_turns(case), example_shop.new_chat()
    with scripted_model(*(turn["answer"] for turn in earlier), "Hello.") as model:
        for said in [*(turn["said"] for turn in earlier), case["say"]]:
            chat.send(said)
    request = model.requests[-1]
    return replace(request, history=[*cases.history(earlier), *request.history[2 * len(earlier) :]])


async def ask(provider, request):
    started, arrivals, pieces = time.perf_counter(), [], []

    def on_text(piece):
        arrivals.append(time.perf_counter())
        pieces.append(piece)

    reply = await provider.stream(request, on_text)
    return reply, "".join(pieces), (arrivals[0] if arrivals else time.perf_counter()) - started


async def score(provider, labelled, requests):
    right, waits, memory = 0, {"a call": [], "first text": []}, [private_bytes()]
    for number, (case, request) in enumerate(zip(labelled, requests, strict=True)):
        reply, text, wait = await ask(provider, request)
        right += (is_right := cases.is_right(case, reply.calls))
        memory.append(private_bytes())
        if number:  # the first also reads the instructions and tools
            waits["a call" if reply.calls else "first text"].append(wait)
        answer = " ".join(f"{call.name} {call.arguments}" for call in reply.calls) or repr(text)
        print(f"{'right' if is_right else 'WRONG'} {wait:5.1f} s  {case['say']} -> {answer}", flush=True)
    await provider.aclose()

    print(f"\n{right} of {len(labelled)} right ({right / len(labelled):.0%}; the target is {TARGET:.0%})")
    for name, seconds in waits.items():
        if seconds:
            print(f"Seconds to {name}: median {median(seconds):.1f}, least {min(seconds):.1f}")
    if max(memory):
        print(f"The model's memory: {memory[0] / 1e9:.1f} GB when loaded, {max(memory) / 1e9:.1f} GB at most")
    return right / len(labelled)


def main():
    options = example_shop.option_parser(__doc__).parse_args()
    labelled = cases.read(options.set)["requests"]
    with example_shop.opened(options):
        requests = list(map(request_for, labelled))
    model = config().models["default"]
    started = time.perf_counter()
    provider = provider_class(model)(model)
    print(f"Ready in {time.perf_counter() - started:.1f} s")
    sys.exit(asyncio.run(score(provider, labelled, requests)) < TARGET)


main()
