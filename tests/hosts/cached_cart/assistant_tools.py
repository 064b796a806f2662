from masheev_django import ToolContext, ToolResult, tool, view_tool


@tool(public=True)
def add_item(ctx: ToolContext, item: str) -> ToolResult:
    """Add an item to the cart."""
    ctx.session["cart"] = [*ctx.session.get("cart", []), item]
    return ToolResult(data="Added.", events=["cart:changed"])


view_tool("cart", name="show_cart", description="Show the cart.")
