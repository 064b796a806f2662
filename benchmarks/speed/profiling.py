"""Samples every thread of our server with py-spy, only while a round is being timed."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

_SHOWN = 45


class Profile:
    def __init__(self, path):
        self.path = path
        self.stacks = Counter()

    @asynccontextmanager
    async def sampling(self, site):
        program = Path(sys.executable).with_name("py-spy")
        options = "record --format raw --rate 300 --nonblocking --function --subprocesses --full-filenames"
        spy = await asyncio.create_subprocess_exec(
            *(program, *options.split(), "--output", self.path, "--pid", str(site.process.pid)),
            stdout=asyncio.subprocess.PIPE,
        )
        await spy.stdout.readline()  # it has attached
        try:
            yield
        finally:
            if spy.returncode is None:
                spy.send_signal(signal.SIGINT)
            await spy.communicate()
        if spy.returncode:
            raise RuntimeError("py-spy failed. It needs leave to read another process: try sudo.")
        for line in self.path.read_text().splitlines():
            stack, _, count = line.rpartition(" ")
            self.stacks[tuple(map(_shortened, stack.split(";")[1:]))] += int(count)

    def report(self):
        if not (total := self.stacks.total()):
            return "This measure has no profile."
        self.path.write_text("".join(f"{';'.join(stack)} {count}\n" for stack, count in self.stacks.items()))
        packages, own, ours = Counter(), Counter(), Counter()
        for stack, count in self.stacks.items():
            leaf = stack[-1] if stack else "(no Python frame)"
            own[leaf] += count
            packages[leaf.rpartition("(")[2].split("/")[0].split(":")[0]] += count
            ours.update({frame: count for frame in stack if "(masheev_django/" in frame})
        lines = [f"{total} samples. The stacks are in {self.path}, which speedscope reads."]
        for title, counts, shown in (
            ("Own time, by package", packages, 15),
            ("Own time, by function", own, _SHOWN),
            ("masheev_django's functions, with what they call", ours, _SHOWN),
        ):
            lines += [
                "",
                title,
                *(f"{count / total:6.1%}  {name}" for name, count in counts.most_common(shown)),
            ]
        return "\n".join(lines)


def _shortened(frame):
    for directory in sorted(filter(None, sys.path), key=len, reverse=True):
        frame = frame.replace(f"({directory}/", "(")
    return frame
