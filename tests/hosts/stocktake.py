"""A program with no Django settings. It runs the assistant's tool calls by hand and prints a typed answer."""

import os
import sys

from pydantic import BaseModel

from masheev_django.client import Client

SHELVES = {"mug": 3, "kettle": 40}


class Reorder(BaseModel):
    item: str
    quantity: int


def count_stock(item: str) -> int:
    """Count how many of an item are on the shelves."""
    return SHELVES[item]


def main(url):
    with Client(url, os.environ["MASHEEV_KEY"], auto_execute_tools=False) as client:
        turn = client.conversations.create(
            "What should we reorder?", client_tools=[count_stock], response_schema=Reorder
        )
        while action := turn.pending_action:
            print(f"{action.tool_name}: {action.args['item']}")
            try:
                result = {"success": True, "output": count_stock(**action.args)}
            except KeyError:
                result = {"success": False, "error": "We do not stock that."}
            result["execution_id"] = action.execution_id
            turn = client.conversations.resume_message(turn.conversation_id, result)
    print(repr(turn.output))


if __name__ == "__main__":
    main(sys.argv[1])
