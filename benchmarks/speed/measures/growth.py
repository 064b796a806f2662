"""Whether a turn stays as cheap when there is more of everything."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ..bench import cpu_ms
from ..chats import SocketChat, open_session
from ..plan import BURST, Plan, WrongAnswer
from ..rows import Target

_LONG_MESSAGE = Plan(length=8000)  # about ten such turns fill the context
_TURNS_PER_VISIT = 10


async def _sent_to_model(bench):
    async with bench.http.get(f"{bench.model.url}/last") as response:
        return await response.json()


async def long_conversation(bench):
    site, late = await bench.site(), bench.size(200, 50)
    async with SocketChat(site) as young, SocketChat(site) as old:
        for chat, turn in ((young, 20), (old, late)):
            for _ in range(turn - 1):
                await chat.say(_LONG_MESSAGE)
            if sum(sent["role"] == "user" for sent in (await _sent_to_model(bench))["messages"]) >= turn - 1:
                raise WrongAnswer(f"Turn {turn} is not past the context limit.")
        # Trimming comes in steps, so a round is several turns, which takes in a whole step.
        contenders = (bench.repeats(site, partial(chat.say, _LONG_MESSAGE), 6) for chat in (old, young))
        later, earlier = await bench.interleave(*contenders, rounds=3, warm_up=False)
    return [
        Target(f"CPU for turn {late} of a conversation", "ms", cpu_ms(later), "turn 20", cpu_ms(earlier), 1.2)
    ]


async def many_tools(bench):
    async with bench.own_site() as usual, bench.own_site(EXTRA_TOOLS=90) as site:
        if (offered := len((await _sent_to_model(bench))["tools"])) < 100:
            raise WrongAnswer(f"The model was offered only {offered} tools.")
        many, few = await bench.interleave(*(bench.turns(each, BURST, 20) for each in (site, usual)))
    return [Target("CPU per turn with 100 tools", "ms", cpu_ms(many), "10 tools", cpu_ms(few), 1.5)]


@asynccontextmanager
async def _idle_sockets(site, count):
    listeners, waiting = [], iter(site.run_module("ours.visitors", count))

    async def connect():
        for token, conversation_id in waiting:
            chat = await stack.enter_async_context(SocketChat(site, token, conversation_id))
            # This answers the server's pings, and ends if anything else comes.
            listeners.append(asyncio.create_task(chat.socket.receive()))

    async with AsyncExitStack() as stack:
        await asyncio.gather(*(connect() for _ in range(8)))
        yield
        if dropped := sum(listener.done() for listener in listeners):
            raise WrongAnswer(f"{dropped} idle sockets did not stay open and silent.")


async def _percent_of_a_core(bench, site, seconds):
    idle = await bench.timed([site], [partial(asyncio.sleep, seconds)])
    return idle.cpu / idle.seconds[0] * 100


async def idle_sockets(bench):
    count = bench.size(10_000, 1000)
    async with bench.own_site() as usual, bench.own_site() as site:
        memory = site.resident_bytes()
        async with _idle_sockets(site, count):
            share = await _percent_of_a_core(bench, site, bench.size(40, 20))  # Daphne pings every 20 seconds
            memory, connections = site.resident_bytes() - memory, site.database_connections()
            beside, alone = await bench.interleave(*(bench.turns(each, BURST, 20) for each in (site, usual)))
    label = f"{count:,} idle sockets"
    return [
        Target(f"{label}, memory for each", "KB", memory / count / 1000, at_most=60),
        Target(f"{label}, database connections in all", "", connections, at_most=10),
        Target(f"{label}, CPU per turn beside them", "ms", cpu_ms(beside), "none open", cpu_ms(alone), 1.2),
        Target(f"{label}, share of a core", "%", share, at_most=5),
    ]


async def fewer_pings(bench):
    count, seconds = bench.size(10_000, 1000), 50  # nginx closes a connection after 60 silent seconds
    async with (
        bench.own_site(arguments=["--ping-interval", str(seconds)]) as site,
        _idle_sockets(site, count),
    ):
        share = await _percent_of_a_core(bench, site, seconds)
    return [Target(f"{count:,} idle sockets, share with `--ping-interval {seconds}`", "%", share, at_most=5)]


async def memory(bench):
    early = bench.size(2000, 100)
    async with bench.own_site() as site:

        async def visit():
            async with SocketChat(site, await open_session(site)) as chat:
                for _ in range(_TURNS_PER_VISIT):
                    await chat.say(BURST)

        async def megabytes_after(turns):
            await bench.timed([site], [visit] * (turns // _TURNS_PER_VISIT), at_once=4)
            return site.resident_bytes() / 1e6

        before, after = await megabytes_after(early), await megabytes_after(early * 9)
    return [Target(f"Memory after {early * 10:,} turns", "MB", after, f"after {early:,}", before, 1.1)]
