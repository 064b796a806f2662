from masheev_django import view_tool

view_tool("basket", name="show_basket", description="Show the basket.", public=True)
view_tool("add", method="POST", name="add", description="Add an item.", public=True, needs_approval=False)
view_tool("empty", method="POST", name="empty", description="Empty the basket.", public=True)
view_tool("shop-basket", name="show_shop_basket", description="Show a shop's basket.", public=True)
view_tool("shop-add", method="POST", name="shop_add", description="Add.", public=True, needs_approval=False)
