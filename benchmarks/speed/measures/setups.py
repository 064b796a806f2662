"""The standard turn and a long one, through other providers, clients, servers and databases."""

import asyncio
import json
from functools import partial
from pathlib import Path

from masheev_django.client import Client
from tests.support.services import PostgreSQL, Redis, find_program

from ..chats import Chat, CrossingChat, HttpChat
from ..plan import BURST, Plan
from .sizes import turn_timings

_PLANS = {"standard": BURST, "long": Plan(words=2000, length=16_000)}
_NODE_PROGRAM = Path(__file__).with_name("program.mjs")


async def doors(bench):
    site = await bench.site()
    return [
        *await turn_timings(bench, "Turn over the socket", site, _PLANS),
        *await turn_timings(bench, "Turn over HTTP", site, _PLANS, HttpChat),
    ]


async def responses(bench):
    async with bench.own_site(MASHEEV={"MODELS": {"default": {"OPTIONS": {"api": "responses"}}}}) as site:
        return await turn_timings(bench, "Turn with the Responses API", site, _PLANS)


async def anthropic(bench):
    model = {"PROVIDER": "anthropic", "BASE_URL": bench.model.url}
    async with bench.own_site(MASHEEV={"MODELS": {"default": model}}) as site:
        return await turn_timings(bench, "Turn with the Anthropic provider", site, _PLANS)


class _ProgramChat(Chat):
    def __init__(self, ask, site):
        super().__init__(site)
        self._ask = ask

    async def say(self, plan):
        plan.check(await self._ask(plan.message))


async def python_client(bench):
    site = await bench.site()
    with Client(f"{site.url}/masheev/", site.api_key) as client:

        async def ask(message):
            return (await asyncio.to_thread(client.conversations.create, message)).content

        return await turn_timings(
            bench, "Turn from the Python client", site, _PLANS, partial(_ProgramChat, ask)
        )


async def node_client(bench):
    site, pipe = await bench.site(), asyncio.subprocess.PIPE
    node = await asyncio.create_subprocess_exec(
        find_program("node"), _NODE_PROGRAM, f"{site.url}/masheev/", site.api_key, stdin=pipe, stdout=pipe
    )

    async def ask(message):
        node.stdin.write(f"{json.dumps(message)}\n".encode())
        return json.loads(await node.stdout.readline())

    try:
        return await turn_timings(
            bench, "Turn from the Node client", site, _PLANS, partial(_ProgramChat, ask)
        )
    finally:
        node.stdin.close()
        await node.wait()


async def wsgi(bench):
    async with bench.own_site(wsgi=True) as site:
        return await turn_timings(bench, "Turn over HTTP, under gunicorn", site, _PLANS, HttpChat)


async def postgresql(bench):
    with PostgreSQL() as server, Redis() as redis:
        database = server.database | {"OPTIONS": {"pool": {"max_size": 20}}}
        new_site = partial(bench.own_site, database=database, CHANNEL_LAYERS=redis.channel_layers)
        async with new_site() as first:
            rows = await turn_timings(bench, "Turn on PostgreSQL and Redis, one process", first, _PLANS)
            async with new_site() as second:
                for label, chat in (
                    ("two processes by turns", None),
                    ("asked on one process, read on the other", partial(CrossingChat, [first, second])),
                ):
                    rows += await turn_timings(bench, f"The same, {label}", [first, second], _PLANS, chat)
    return rows
