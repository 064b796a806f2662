"""Three Daphne processes on PostgreSQL and Redis, and the hand that keeps knocking them over."""

import json
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import psutil
import requests

from tests.support.model_server import ModelServer
from tests.support.services import PostgreSQL, Redis
from tests.support.site_server import SiteServer

from .plans import follow_plan

_SETTLING_SECONDS = 30


class Cluster(ExitStack):
    def __init__(self, directory, without):
        super().__init__()
        self.directory, self.without = directory, without
        self.blows = Counter()
        self.may_wake = threading.Event()
        self.billed = []  # the tokens of each request that the model server got
        self._starting = {}

    def start(self):
        self.model = self.enter_context(ModelServer())
        self.callback(self.model.shutdown)
        self.model.default = self._answer
        self.redis, self.postgresql = self.enter_context(Redis()), self.enter_context(PostgreSQL())
        self.servers = [self._server(f"server-{number}") for number in range(3)]
        self.urls = [server.url for server in self.servers]
        self._starter = self.enter_context(ThreadPoolExecutor(5))
        self.servers[0].manage("migrate")
        self.heal()

    def _answer(self, request):
        reply = replace(follow_plan(request), usage=(len(json.dumps(request)) // 6, 20))
        self.billed.append(sum(reply.usage))
        return reply

    def read_budget(self):
        """Returns the site's figures once it holds no reservation, or has had two leases' time."""
        give_up = time.monotonic() + _SETTLING_SECONDS
        with requests.Session() as http:
            http.trust_env = False
            while True:
                answer = http.get(f"{self.urls[0]}/budget/", timeout=_SETTLING_SECONDS)
                if (answer.ok and not answer.json()["reservations"]) or time.monotonic() > give_up:
                    return answer.json()
                time.sleep(0.5)

    def _server(self, name):
        (directory := self.directory / name).mkdir()
        provider = {"PROVIDER": "benchmarks.chaos.site.provider.PausingProvider"}
        server = SiteServer(
            directory,
            base="benchmarks.chaos.site.settings",
            env={"CHAOS_RELEASE": "0"},
            DATABASES={"default": self.postgresql.database},
            CHANNEL_LAYERS=self.redis.channel_layers,
            MASHEEV={"MODELS": {"default": self.model.settings | provider}},
            CHAOS_DIRECTORY=str(self.directory),
            CHAOS_WITHOUT=self.without,
        )
        self.callback(server.kill)
        return server

    def wreak_havoc(self, rng, seconds, finished):
        """Strikes about every `seconds`, and restarts whatever is down, until `finished()`."""
        strike_at = time.monotonic() + seconds
        while not finished():
            if time.monotonic() > strike_at and self._strike(rng):
                strike_at = time.monotonic() + seconds * rng.uniform(0.5, 1.5)
            self._revive()
            time.sleep(0.1)
        self.heal()

    def _strike(self, rng):
        serving = [server for server in self.servers if self._is_up(server) and not _is_frozen(server)]
        if len(serving) < 2:
            return False
        service = {1: self.redis, 2: self.postgresql}.get(self.blows.total() % 8)
        if service and not self._is_up(service):
            return False
        self.blows[f"{type(service).__name__} restarts" if service else "servers killed"] += 1
        (service or rng.choice(serving)).kill()
        return True

    def _is_up(self, process):
        starting = self._starting.get(process)
        return process.running and (starting is None or starting.done())

    def _revive(self):
        for process in (*self.servers, self.redis, self.postgresql):
            starting = self._starting.get(process)
            if not process.running and (starting is None or starting.done()):
                if process in self.servers:  # each restart is also a deploy, which changes a tool
                    process.env["CHAOS_RELEASE"] = str(self.blows.total())
                self._starting[process] = self._starter.submit(process.start)
            elif self.may_wake.is_set() and process in self.servers and process.running:
                process.send_signal(signal.SIGCONT)

    def heal(self):
        self._revive()
        for starting in self._starting.values():
            starting.result()


def _is_frozen(server):
    return psutil.Process(server.process.pid).status() == psutil.STATUS_STOPPED
