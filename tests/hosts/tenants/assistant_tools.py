from masheev_django import ToolContext, tool, view_tool

from .models import Invoice


@tool
def list_invoices(ctx: ToolContext) -> list[str]:
    """List the user's invoices."""
    return [invoice.title for invoice in Invoice.objects.filter(owner=ctx.user)]


@tool
async def latest_invoice(ctx: ToolContext) -> str:
    """Name the user's latest invoice."""
    return (await Invoice.objects.filter(owner=ctx.user).alatest("pk")).title


view_tool("invoice", name="get_invoice", description="Get one invoice.")
