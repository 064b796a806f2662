"""A turn's CPU beside that of the last release, which is taken from the repository's history."""

import subprocess

from tests.support.site_server import ROOT

from ..bench import cpu_ms
from ..plan import BURST, PACED
from ..rows import Target

VERSION, COMMIT = "0.1.0", "89f3754"


def _unpack_release(folder):
    command = ["git", "archive", COMMIT, "masheev_django"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


async def release(bench):
    tree = _unpack_release(bench.directory())
    rows = []
    async with bench.own_site() as ours, bench.own_site(source=tree) as released:
        for label, plan, at_once, rounds in (("burst", BURST, 1, 15), ("paced", PACED, 20, 3)):
            contenders = (bench.turns(site, plan, 20, at_once=at_once) for site in (ours, released))
            now, then = map(cpu_ms, await bench.interleave(*contenders, rounds=rounds))
            rows.append(Target(f"CPU per turn, {label}, beside the release", "ms", now, VERSION, then, 1.15))
    return rows
