"""Keeps the latest figures as JSON, and writes the docs' tables and chart from them."""

import json
import platform
import re
import sqlite3
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import psutil

from scripts.environment import ROOT

from .chart import chart
from .measures import MEASURES
from .rows import Target, Timing, table
from .servers import AG_UI, AI_ASSISTANT, OURS

RESULTS = Path(__file__).with_name("results.json")
PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
_PACKAGES = (OURS, AG_UI, AI_ASSISTANT, "Django", "Channels", "Daphne", "openai")
_KINDS = {kind.__name__: kind for kind in (Target, Timing)}


def environment():
    named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores, memory = len(psutil.Process().cpu_affinity()), psutil.virtual_memory().total / 2**30
    processor = named[1] if named else platform.machine()
    return {
        "hardware": f"{cores} cores of {processor}, {memory:.0f} GiB, {platform.system()}",
        "versions": {
            **{name: version(name) for name in _PACKAGES},
            "Python": platform.python_version(),
            "SQLite": sqlite3.sqlite_version,
        },
    }


def save(name, rows):
    """Other measures keep their figures, unless those are from other hardware or versions."""
    here = environment()
    before = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    measures = before["measures"] if here.items() <= before.items() else {}
    measures[name] = [{"kind": type(row).__name__, **asdict(row)} for row in rows]
    results = here | {"measures": {name: measures[name] for name in MEASURES if name in measures}}
    RESULTS.write_text(json.dumps(results, indent=2, ensure_ascii=False) + "\n")
    _publish(results)


def _publish(results):
    rows = [_read_row(**row) for rows in results["measures"].values() for row in rows]
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    CHART.write_text(chart(rows))
    sections = {
        "targets": f"![The figures below that have a peer's beside them, as bars]({CHART.name})\n\n"
        f"{table(Target, rows)}\nHardware: {results['hardware']}.\n\nVersions: {versions}.\n",
        "timings": table(Timing, rows),
    }
    page = PAGE.read_text()
    for name, text in sections.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        page = page[: page.index(start) + len(start)] + text + page[page.index(end) :]
    PAGE.write_text(page)


def _read_row(kind, **fields):
    return _KINDS[kind](**fields)
