import asyncio
import time

from django.contrib.auth.models import User
from django.db import transaction

from masheev_django import ToolContext, tool

from . import hooks

for number in range(22):  # which makes thirty
    tool(name=f"spare_{number}", description="Look up one kind of record.", public=True)(lambda: None)


@tool(public=True)
def look() -> int:
    """Count the customers."""
    return User.objects.count()


@tool(public=True)
def catalogue() -> str:
    """List 20 KB of products."""
    return "A blue mug, 9 euros. " * 1000


@tool(permission=hooks.permission)
def guarded() -> None:
    """Do nothing, for those who may."""


@tool(public=True)
def dawdle() -> None:
    """Take ten seconds."""
    time.sleep(10)


@tool(public=True, timeout=1)
async def hang() -> None:
    """Outlast the timeout."""
    await asyncio.sleep(600)


@tool(public=True, needs_approval=lambda ctx: User.objects.count() > 10**6)
def ruled() -> None:
    """Do nothing, unless a rule asks for approval."""


@tool(public=True, needs_approval="staff")
def ask_staff() -> None:
    """Do nothing, once staff agree."""


@tool
def pay(ctx: ToolContext) -> None:
    """Hold the user's row for twelve seconds."""
    with transaction.atomic():
        User.objects.select_for_update().get(pk=ctx.user.pk)
        time.sleep(12)
