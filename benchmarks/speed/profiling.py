"""Where our server's threads spend their CPU in the timed rounds of a measure."""

import asyncio
import pstats
import signal
import sys
from collections import Counter
from contextlib import asynccontextmanager

from tests.support import wait_until

from .sites.ours.profiler import FILE_NAME


class Profile:
    def __init__(self, path):
        self.path = path
        self.stats = pstats.Stats()
        self.jobs = 0

    @asynccontextmanager
    async def recording(self, site, done):
        site.send_signal(signal.SIGUSR1)
        yield
        site.send_signal(signal.SIGUSR2)
        written = site.directory / FILE_NAME
        await asyncio.to_thread(wait_until, written.exists)
        self.stats.add(str(written))
        written.unlink()
        self.jobs += len(done.results)

    def report(self):
        if not self.jobs:
            return "This measure has no profile."
        self.stats.dump_stats(self.path)
        package_time, package_calls, own, whole, calls = (Counter() for _ in range(5))
        for (file, line, function), (_, count, own_time, whole_time, _) in self.stats.stats.items():
            file = _shortened(file)
            name, package = f"{function}  {file}:{line}", file.split("/")[0]
            package_time[package] += own_time
            package_calls[package] += count
            own[name] += own_time
            calls[name] += count
            if package == "masheev_django":
                whole[name] += whole_time
        lines = [
            f"For each of {self.jobs} jobs: {self.stats.total_calls / self.jobs:,.0f} calls.",
            f"Profiling makes Python code several times slower. The whole profile is {self.path}.",
        ]
        for title, seconds, counts, shown in (
            ("Own time, by package", package_time, package_calls, 15),
            ("Own time, by function", own, calls, 25),
            ("masheev_django's functions, with what they call", whole, calls, 60),
        ):
            lines += ["", f"     ms     calls  {title}"]
            lines += [
                f"{spent * 1000 / self.jobs:7.2f} {counts[name] / self.jobs:9.1f}  {name}"
                for name, spent in seconds.most_common(shown)
            ]
        return "\n".join(lines)


def _shortened(file):
    for directory in sorted(filter(None, sys.path), key=len, reverse=True):
        file = file.removeprefix(f"{directory}/")
    return file
