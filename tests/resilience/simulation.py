"""Real workers on a scheduler of ours: nothing happens in them until a test says which piece goes next."""

import asyncio
import contextvars
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

from greenlet import getcurrent, greenlet

from masheev_django.engine.base import current_worker, threads
from masheev_django.engine.runtime.sweeper import Sweeper
from masheev_django.engine.runtime.worker import Worker, run_upkeep
from masheev_django.engine.steps import visitor_lock


def interruptible():
    """Lets anything else happen at this point of a job, or nothing more of it."""
    getcurrent().parent.switch()


@dataclass(eq=False)
class Job:
    """Blocking work that a coroutine has handed to a thread."""

    worker: Worker | None
    task: asyncio.Task
    body: greenlet
    answer: asyncio.Future


class Simulation(ExitStack):
    def __init__(self):
        super().__init__()
        self.jobs, self.workers = [], []
        self._upkeep, self._dead, self._abandoned = set(), set(), []
        self._loop = asyncio.new_event_loop()
        self._context = contextvars.Context()
        self._context.run(threads.inline.set, True)
        self.enter_context(patch.object(threads, "sync_to_async", self._as_job))
        self.enter_context(patch("masheev_django.engine.runtime.worker._UPKEEP_SECONDS", 0))
        self.enter_context(patch.object(visitor_lock, "_LOOK_AGAIN_SECONDS", 0))
        self.callback(self._wind_up)

    def _as_job(self, function):
        def submit(*args, **kwargs):
            answer = self._loop.create_future()

            def body():
                try:
                    return partial(answer.set_result, function(*args, **kwargs))
                except Exception as error:
                    return partial(answer.set_exception, error)

            job = Job(current_worker.get(), asyncio.current_task(), greenlet(body), answer)
            job.body.gr_context = contextvars.copy_context()
            if job.worker not in self._dead:
                self.jobs.append(job)
            return answer

        return submit

    @property
    def is_busy(self):
        return any(job.task not in self._upkeep for job in self.jobs)

    def start_worker(self):
        async def start():
            worker = Worker(self._context.copy())
            self._upkeep.add(worker.spawn(run_upkeep(worker)))
            return worker

        self.workers.append(self._loop.run_until_complete(start()))

    def crash(self, worker):
        self.workers.remove(worker)
        self._dead.add(worker)
        self._abandoned += [job for job in self.jobs if job.worker is worker]
        self.jobs = [job for job in self.jobs if job.worker is not worker]

    def advance(self, job):
        """Like a thread, a job runs on even if its coroutine was cancelled."""
        finish = job.body.switch()
        if job.body.dead:
            self.jobs.remove(job)
            if not job.answer.cancelled():
                finish()
        self._spin()

    def call(self, worker, function, *args, **kwargs):
        """As a door would, in this worker's process."""
        try:
            return self._in(worker).run(function, *args, **kwargs)
        finally:
            self._spin()

    def complete(self, worker, coroutine):
        """Runs a door's coroutine to its end, while the workers stand still."""
        task = self._loop.create_task(coroutine, context=self._in(worker))
        self._loop.run_until_complete(asyncio.sleep(0))
        while not task.done():
            self.advance(next(job for job in self.jobs if job.task is task))
        return task.result()

    def sweep(self, worker):
        self.call(worker, Sweeper().recover)

    def _in(self, worker):
        context = self._context.copy()
        context.run(current_worker.temporary.set, worker)
        return context

    def _spin(self):
        async def spin():
            for _ in range(6):
                await asyncio.sleep(0)

        self._loop.run_until_complete(spin())

    def _wind_up(self):
        for job in (*self.jobs, *self._abandoned):
            if job.body:
                job.body.throw()
        while tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            self._spin()
        self._loop.close()
