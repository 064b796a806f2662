"""The same job on a small input and a large one."""

from functools import partial

from ..chats import SocketChat, fetch
from ..plan import BURST, Plan, WrongAnswer
from ..rows import Timing

_CONVERSATIONS = "/masheev/api/conversations/"


async def timings(bench, label, contenders):
    """`contenders` are keyed by a description of their input."""
    results = await bench.interleave(*contenders.values(), rounds=3)
    return [Timing.of(label, size, rounds) for size, rounds in zip(contenders, results, strict=True)]


async def turn_timings(bench, label, sites, plans, chat=None):
    count = bench.size(10, 3)
    return await timings(
        bench, label, {size: bench.turns(sites, plan, count, chat=chat) for size, plan in plans.items()}
    )


async def large_result(bench):
    plans = {f"{kib} KiB": Plan("export_orders", {"rows": kib * 8}) for kib in (1, 32, 256)}
    return await turn_timings(bench, "Turn with a tool result", await bench.site(), plans)


async def long_message(bench):
    plans = {f"{length:,} characters": Plan(length=length) for length in (250, 16_000)}
    return await turn_timings(bench, "Turn with a message", await bench.site(), plans)


def _expect(what, got, wanted):
    if got != wanted:
        raise WrongAnswer(f"{what}: got {str(got)[:200]}, not {str(wanted)[:200]}")


async def catch_up(bench):
    site = await bench.site()
    async with SocketChat(site) as chat:
        turns = 0
        while chat.seq < 1000:
            await chat.say(BURST)
            turns += 1
    path = f"{_CONVERSATIONS}{chat.conversation_id}/"

    async def over_socket(missed):
        async with SocketChat(site, conversation_id=chat.conversation_id, after=missed.start - 1) as again:
            _expect("events", [(await again.receive())["seq"] for _ in missed], list(missed))

    async def over_http(missed):
        seen = [missed.start - 1]
        while seen[-1] < chat.seq:
            page = await fetch(site, "GET", f"{path}events/?after={seen[-1]}", token=site.token)
            seen += [event["seq"] for event in page["events"]]
        _expect("events", seen[1:], list(missed))

    async def transcript():
        messages = (await fetch(site, "GET", path, token=site.token))["messages"]
        _expect("the visitor's messages", sum(message["role"] == "user" for message in messages), turns)

    rows = []
    gaps = {f"{count:,} events": range(chat.seq - count + 1, chat.seq + 1) for count in (10, 1000)}
    for label, job in (("Catching up on a new socket", over_socket), ("Catching up over HTTP", over_http)):
        contenders = {size: bench.repeats(site, partial(job, gap), 5) for size, gap in gaps.items()}
        rows += await timings(bench, label, contenders)
    return rows + await timings(bench, "Transcript", {f"{turns} turns": bench.repeats(site, transcript, 5)})


async def listing(bench):
    async with bench.own_site() as site:
        opened = await fetch(site, "POST", "/masheev/api/sessions/", {"inboxId": "default"}, site.api_key)
        request = partial(fetch, site, token=opened["token"])
        history = [{"role": "user", "content": BURST.message}, {"role": "assistant", "content": "Hello."}]

        async def read(pages, size):
            for page in range(1, pages + 1):
                answer = await request("GET", f"{_CONVERSATIONS}?page={page}&pageSize={size}")
                _expect("conversations on a page", len(answer["results"]), size)

        rows = []
        for total in (20, bench.size(1000, 200)):
            for _ in range(total - (await request("GET", _CONVERSATIONS))["count"]):
                await request("POST", _CONVERSATIONS, {"messages": history})
            contenders = {f"20 of {total:,}": bench.repeats(site, partial(read, 1, 20), 10)}
            if pages := total // 100:
                contenders[f"all {total:,}, 100 a page"] = bench.repeats(site, partial(read, pages, 100), 3)
            rows += await timings(bench, "Listing conversations", contenders)
    return rows
