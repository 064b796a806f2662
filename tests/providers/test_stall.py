import asyncio

import pytest

from masheev_django.providers import ProviderError
from masheev_django.providers.stall import unless_stalled


async def test_only_silence_counts_towards_the_timeout(monkeypatch):
    loop = asyncio.get_running_loop()
    now = loop.time()
    monkeypatch.setattr(loop, "time", lambda: now)
    survived = []
    with pytest.raises(ProviderError, match="nothing for 60 seconds"):
        async with unless_stalled(60) as watch:
            for silence in (59, 1, 59, 59, 67):
                now += silence
                await asyncio.sleep(0)
                await asyncio.sleep(0)
                survived.append(silence)
                watch.progressed()
    assert survived == [59, 1, 59, 59]
