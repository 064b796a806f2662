"""General tools. Each writes an `Entry` as soon as it starts."""

from decimal import Decimal

from masheev_django import ToolContext, ToolError, tool
from tests.support.waiting import wait_until

from .models import Entry, Release

STAFF_ABOVE = 100


def record(ctx, name, **data):
    Entry.objects.create(tool=name, call_id=ctx.call_id, username=ctx.user.get_username(), data=data)


@tool(public=True)
def echo(ctx: ToolContext, text: str) -> dict:
    """Repeat the text."""
    record(ctx, "echo", text=text)
    return {"echo": text}


@tool
def whoami(ctx: ToolContext) -> dict:
    """Name the signed-in visitor."""
    record(ctx, "whoami")
    return {"username": ctx.user.get_username()}


@tool(public=True)
def slow(ctx: ToolContext, key: str = "") -> str:
    """Wait until released."""
    record(ctx, "slow", key=key)
    ctx.progress("Waiting")
    # The entry goes when its test ends, and the thread should not outlive that.
    started = Entry.objects.filter(call_id=ctx.call_id)
    wait_until(lambda: Release.objects.filter(key=key).exists() or not started.exists(), timeout=120)
    return "released"


@tool(public=True, needs_approval=True, confirm="Send a note to {to}?")
def send_note(ctx: ToolContext, to: str) -> dict:
    """Send a note, once the visitor agrees."""
    record(ctx, "send_note", to=to)
    return {"sent": to}


@tool(needs_approval="staff", confirm="Grant a credit of {amount}?")
def grant_credit(ctx: ToolContext, amount: int) -> dict:
    """Grant a credit, once staff agree."""
    record(ctx, "grant_credit", amount=amount)
    return {"granted": amount}


def refund_approver(ctx, order_id, amount):
    earlier = Entry.objects.filter(tool="refund", data__order_id=order_id)
    total = amount + sum(Decimal(entry.data["amount"]) for entry in earlier)
    return "staff" if total > STAFF_ABOVE else True


@tool(needs_approval=refund_approver, confirm="Refund {amount} on order {order_id}?")
def refund(ctx: ToolContext, order_id: int, amount: Decimal) -> dict:
    """Refund part of an order."""
    record(ctx, "refund", order_id=order_id, amount=str(amount))
    return {"refunded": amount}


@tool(public=True)
def broken(ctx: ToolContext, politely: bool = False) -> None:
    """Fail."""
    record(ctx, "broken")
    raise ToolError("That is out of stock.") if politely else RuntimeError("secret detail")
