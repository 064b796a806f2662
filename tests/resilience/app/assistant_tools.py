import asyncio
import os
from pathlib import Path

from masheev_django import ToolContext, tool
from tests.site.assistant_tools import record, slow
from tests.site.models import Entry
from tests.support import wait_until


@tool(public=True, idempotent=True)
def repeatable(ctx: ToolContext, key: str) -> str:
    """Wait until released; safe to run again."""
    return slow(ctx, key)


@tool(public=True, background=True, timeout=3600)
def export(ctx: ToolContext, key: str) -> dict:
    """Wait until released, in a Celery worker."""
    record(ctx, "worker", doing=key, pid=os.getpid())
    slow(ctx, key)
    return {"exported_by": os.getpid()}


@tool(public=True, background=True, needs_approval=True)
def mail_all(ctx: ToolContext) -> str:
    """Write to everyone, in a Celery worker."""
    record(ctx, "mail_all")
    return "mailed"


@tool(public=True)
async def await_file(path: str) -> str:
    """Wait for a file, then note that the tool ran to its end."""
    await asyncio.to_thread(wait_until, Path(path).exists, timeout=120)
    await Entry.objects.acreate(tool="await_file")
    return "released"


@tool(public=True)
def odd_keys() -> dict:
    """Return what neither JSON nor msgpack takes as it is."""
    return {None: "nothing", 7: "seven\x00"}


@tool(public=True)
def linger(ctx: ToolContext, path: str) -> str:
    """Wait for a file, and so need no database."""
    with Path(f"{path}.runs").open("a") as runs:
        runs.write("x")
    wait_until(Path(path).exists, timeout=120)
    return "released"
