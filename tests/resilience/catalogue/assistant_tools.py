"""Thirty tools of a usual size."""

from masheev_django import tool

for number in range(30):

    @tool(name=f"look_{number}", description="Look something up in the catalogue. " * 10, public=True)
    def look(query: str, page: int = 1, in_stock: bool = False) -> str:
        return query
