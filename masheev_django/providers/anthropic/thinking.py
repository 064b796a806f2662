"""Claude's rules for thinking that is sent back.

Some models bind each thinking block to the instructions, tools and messages before it, and refuse it once
any of them has changed. A beta asks them to drop such stale blocks instead. Other models and servers refuse
that beta, so it is sent only to a model that has complained of a stale block.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from ...conf import ModelConfig
from ..base import ProviderError, Reply
from .messages import THINKING, Message

BINDING_BETA = "thinking-binding-controls-2026-08-01"


async def learning_whether_it_binds(model: ModelConfig, send: Callable[[bool], Awaitable[Reply]]) -> Reply:
    """Calls `send(binds)`, and calls it again if this model now complains for the first time."""
    binds = model.learned.get("binds_thinking", False)
    try:
        return await send(binds)
    except ProviderError as error:
        if binds or error.kind != "rejected" or "bound to a different conversation" not in str(error):
            raise
    model.learned["binds_thinking"] = True
    return await send(True)


def can_drop_stale(thinking: dict[str, Any]) -> bool:
    return bool(thinking.get("type", "adaptive") == "adaptive")


def dropping_stale(thinking: dict[str, Any]) -> dict[str, Any]:
    """The `thinking` field that asks for it. A model that binds already thinks adaptively by default."""
    return {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}} | thinking


def may_think(thinking: dict[str, Any], messages: list[Message]) -> bool:
    """Thinking with a fixed budget cannot be switched on in a tool loop that began without it."""
    if thinking.get("type") != "enabled":
        return True
    began_with_thinking = True
    for message in reversed(messages):
        first = message["content"][0]["type"]
        if message["role"] == "assistant":
            began_with_thinking = first in THINKING
        elif first != "tool_result":
            break
    return began_with_thinking
