"""Scores how often a model picks the shop's right tool and arguments, or rightly none.

python -m benchmarks.tool_choice [--set tuning] [--model PROVIDER:NAME] [--base-url URL]
"""

import argparse
import asyncio
import sys
import time
from dataclasses import replace
from statistics import median

import psutil

from masheev_django.conf import ModelConfig
from masheev_django.providers import provider_class

from . import cases
from .shop import shop_request

TARGET = 0.85


def private_bytes():
    """Of this process's children, where the local model lives. Mapped files are the system's to reclaim."""
    sizes = [child.memory_info() for child in psutil.Process().children()]
    return sum(size.rss - getattr(size, "shared", 0) for size in sizes)


async def ask(provider, request):
    started, arrivals, pieces = time.perf_counter(), [], []

    def on_text(piece):
        arrivals.append(time.perf_counter())
        pieces.append(piece)

    reply = await provider.stream(request, on_text)
    return reply, "".join(pieces), (arrivals[0] if arrivals else time.perf_counter()) - started


async def score(provider, request, labelled):
    right, waits, memory = 0, {"a call": [], "first text": []}, [private_bytes()]
    for number, case in enumerate(labelled):
        reply, text, wait = await ask(provider, replace(request, history=cases.history(case)))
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
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--set", choices=["held_out", "tuning"], default="held_out")
    parser.add_argument("--model", default="local", metavar="PROVIDER:NAME")
    parser.add_argument("--base-url")
    options = parser.parse_args()

    request = shop_request()
    name, _, model = options.model.partition(":")
    config = ModelConfig(provider=name, model=model, base_url=options.base_url)
    started = time.perf_counter()
    provider = provider_class(config)(config)
    print(f"Ready in {time.perf_counter() - started:.1f} s")
    sys.exit(asyncio.run(score(provider, request, cases.read(options.set)["requests"])) < TARGET)


main()
