"""Chooses the blocks that end a prefix for Anthropic's prompt cache."""

from .messages import THINKING, Block, Message

_MOST_MARKS = 4
_LOOKBACK_BLOCKS = 20  # from a mark, the API searches this far back for a prefix that it has


def mark_for_caching(tools: list[Block], system: list[Block], messages: list[Message]) -> None:
    """Marks the instructions, the history before this turn, the end, and the tools if a mark is left.

    A turn opens with notes that the next turn no longer has, so only what comes before it can be read then.
    """
    blocks: list[Block] = []
    before_turns: list[int] = []
    request_ends: list[int] = []
    in_opening = True
    for message in messages:
        for block in message["content"]:
            opens_turn = message["role"] == "user" and block["type"] != "tool_result"
            if opens_turn and not in_opening:
                before_turns.append(len(blocks) - 1)
            in_opening = opens_turn
            blocks.append(block)
        if message["role"] == "user":
            request_ends.append(len(blocks) - 1)

    marks = before_turns[-1:] + request_ends[-1:]
    # What the previous request wrote needs a mark of its own once many calls have come after it.
    in_mid_turn = len(request_ends) > 1 and request_ends[-2] > max(before_turns, default=-1)
    for written in (request_ends if in_mid_turn else before_turns)[-2:-1]:
        if min(mark for mark in marks if mark > written) - written >= _LOOKBACK_BLOCKS:
            marks.append(written)
    # A thinking block cannot carry a mark.
    chosen = [blocks[mark] for mark in marks if blocks[mark]["type"] not in THINKING]
    for block in (*chosen, *system, *tools[-1:])[:_MOST_MARKS]:
        block["cache_control"] = {"type": "ephemeral"}
