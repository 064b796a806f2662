import os
import signal
import time

from django.conf import settings

from masheev_django import ToolContext, tool

from ..ledger import STAFF_ABOVE, Deed, Ledger
from ..plans import CRASH

ledger = Ledger(settings.CHAOS_DIRECTORY)


def perform(name, ctx, op, **details):
    ledger.write(Deed(name, ctx.call_id, op, **details))
    if op.endswith(CRASH) and ledger.is_first(op):
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.1)  # so that kills often land between the deed and its record
    return "done"


@tool(public=True)
def act(ctx: ToolContext, op: str) -> str:
    """Needs no approval."""
    return perform("act", ctx, op)


@tool(public=True, idempotent=True)
def look_up(ctx: ToolContext, op: str) -> str:
    """May run again."""
    return perform("look_up", ctx, op)


@tool(public=True, needs_approval=True)
def notify(ctx: ToolContext, op: str) -> str:
    """Needs the visitor."""
    return perform("notify", ctx, op)


@tool(public=True, needs_approval="staff")
def credit(ctx: ToolContext, op: str) -> str:
    """Needs staff."""
    return perform("credit", ctx, op)


def staff_above_a_total(ctx, order, amount):
    total = amount + sum(deed.amount for deed in ledger.read(containing=f'"{order}"'))
    time.sleep(0.05)  # time for a rival refund to read the same total
    return "staff" if total > STAFF_ABOVE else False


@tool(public=True, needs_approval=staff_above_a_total)
def refund(ctx: ToolContext, op: str, order: str, amount: int) -> str:
    """Needs staff once an order's refunds add up."""
    return perform("refund", ctx, op, order=order, amount=amount)


UNIT = f"the unit of release {os.environ['CHAOS_RELEASE']}"


@tool(public=True, needs_approval="staff", confirm=f"Pay in {UNIT}?")
def pay(ctx: ToolContext, op: str, unit: str = UNIT) -> str:
    """Means something else after each restart."""
    return perform("pay", ctx, op, meaning=f"Pay in {unit}?")
