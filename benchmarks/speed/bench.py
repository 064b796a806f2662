"""What every measure works with: the servers, and timed rounds on them."""

import asyncio
import gc
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import aiohttp

from .ag_ui_chat import AgUiChat
from .chats import AiAssistantChat, HttpChat, SocketChat, open_session
from .plan import BURST
from .servers import AG_UI, AI_ASSISTANT, OURS, ModelServer, Site

USUAL_CHAT = {OURS: SocketChat, AG_UI: AgUiChat, AI_ASSISTANT: AiAssistantChat}


@dataclass
class Round:
    cpu: float = 0  # the servers' seconds for each job
    seconds: list = field(default_factory=list)  # each job's, by the clock
    results: list = field(default_factory=list)


def cpu_ms(rounds):
    return median(each.cpu for each in rounds) * 1000 if rounds else None


class Bench(AsyncExitStack):
    def __init__(self, *, quick, peers):
        super().__init__()
        self.quick, self.peers = quick, peers
        self.profile = None
        self._shared_sites = {}

    async def __aenter__(self):
        self._root = self.enter_context(tempfile.TemporaryDirectory(prefix="masheev-speed-"))
        self.model = self.enter_context(ModelServer(self.directory()))
        client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), read_bufsize=2**20)
        self.http = await self.enter_async_context(client)
        return self

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self._root))

    def size(self, full, quick):
        return quick if self.quick else full

    async def site(self, product=OURS):
        """The product's site as all measures share it, or `None` for a peer that is left out."""
        if product != OURS and not self.peers:
            return None
        if product not in self._shared_sites:
            self._shared_sites[product] = await self.enter_async_context(self.own_site(product))
        return self._shared_sites[product]

    @asynccontextmanager
    async def own_site(self, product=OURS, **settings):
        """A new site, warmed up, for one measure."""
        with Site(self.directory(), product, self.model, **settings) as site:
            site.http = self.http
            try:
                site.token = await open_session(site) if product == OURS else None
                for _ in range(self.size(20, 3)):
                    async with (HttpChat if site.wsgi else USUAL_CHAT[product])(site) as chat:
                        await chat.say(BURST)
                yield site
            finally:
                if site.log and not site.wsgi:
                    print(f"\nThe end of {product}'s log:\n{site.log[-3000:]}")

    async def timed(self, sites, jobs, at_once=1, spread=0):
        """Runs the jobs, `at_once` at a time. The workers start evenly over `spread` seconds."""
        done, waiting = Round(), iter(jobs)

        async def work(delay):
            await asyncio.sleep(delay)
            for job in waiting:
                started = time.perf_counter()
                done.results.append(await job())
                done.seconds.append(time.perf_counter() - started)

        gc.collect()  # so that this process does not pause to collect in the round
        async with self.profiling(sites[0], done):
            before = await settled_cpu(sites)
            async with asyncio.TaskGroup() as workers:
                for index in range(at_once):
                    workers.create_task(work(spread * index / at_once))
            done.cpu = (await settled_cpu(sites) - before) / len(done.results)
        return done

    def profiling(self, site, done):
        wanted = self.profile and site.product == OURS and not site.wsgi
        return self.profile.recording(site, done) if wanted else nullcontext()

    def turns(self, sites, plan, count, *, chat=None, at_once=1):
        """A contender that takes `count` turns a round, each in a new conversation opened beforehand."""
        if sites is None:
            return None
        sites = sites if isinstance(sites, list) else [sites]
        chat = chat or USUAL_CHAT[sites[0].product]

        async def one_round():
            async with AsyncExitStack() as stack:
                chats = [await stack.enter_async_context(chat(sites[n % len(sites)])) for n in range(count)]
                jobs = [lambda opened=opened: opened.say(plan) for opened in chats]
                return await self.timed(sites, jobs, at_once, plan.model_seconds)

        return one_round

    def repeats(self, site, job, count):
        """A contender that does the same job `count` times a round."""
        return lambda: self.timed([site], [job] * count)

    async def interleave(self, *contenders, rounds=5, warm_up=True):
        """Each contender's rounds. They alternate, so that a slow spell of the machine falls on all."""
        results = [[] for _ in contenders]
        for _ in range(warm_up + self.size(rounds, 1)):
            for contender, own in zip(contenders, results, strict=True):
                if contender:
                    own.append(await contender())
        return [own[warm_up:] for own in results]


async def settled_cpu(sites):
    """Waits for the work that follows an answer, such as storing it, so that this is counted too."""
    used = sum(site.cpu_seconds() for site in sites)
    for _ in range(20):
        await asyncio.sleep(0.05)
        before, used = used, sum(site.cpu_seconds() for site in sites)
        if used - before < 0.002:
            break
    return used
