import asyncio

from masheev_django.engine.completion.slots import Slots


class Calls:
    def __init__(self, most):
        self.slots, self.running, self.tasks = Slots(most), [], []

    async def start(self, visitors):
        self.tasks += [asyncio.create_task(self._call(visitor)) for visitor in visitors]
        await self._settle()

    async def end(self, *indexes):
        for index in indexes:
            self.tasks[index].cancel()
        await self._settle()

    async def _settle(self):
        for _ in range(5):
            await asyncio.sleep(0)

    async def _call(self, visitor):
        async with self.slots.held_by(visitor):
            self.running.append(visitor)
            try:
                await asyncio.Event().wait()
            finally:
                self.running.remove(visitor)


def test_one_visitor_gets_half_and_a_freed_slot_goes_to_whoever_holds_least():
    async def scene():
        calls = Calls(4)
        await calls.start("aaaaaa")
        assert calls.running == ["a", "a"]
        await calls.start("bcd")
        assert calls.running == [*"aabc"]
        await calls.end(0)
        assert calls.running == [*"abcd"]

    asyncio.run(scene())


def test_calls_that_are_cancelled_while_they_wait_lose_no_slot():
    async def scene():
        calls = Calls(1)
        await calls.start("abcd")
        await calls.end(0, 1)
        assert calls.running == ["c"]
        await calls.end(3, 2)
        await calls.start("ef")
        assert calls.running == ["e"]

    asyncio.run(scene())
