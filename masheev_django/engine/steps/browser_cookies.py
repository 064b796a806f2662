"""Brings a view tool's cookies in step with the browser's, before its call and before its result counts."""

import asyncio
import time

from ...models import Conversation, ToolCall
from ...tools import WorkingJar
from ..base.threads import arun_db_with_retry, inline
from ..flows import cookies

_PATIENCE_SECONDS = 3
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.2


def browser_may_answer(working: WorkingJar | None) -> bool:
    """A page that has gone is waited for once, and then not until one comes back."""
    return bool(working and working.jar.shown_at and not working.jar.is_away and not inline.get())


async def meet_browser(conversation: Conversation, call: ToolCall, paths: list[str]) -> None:
    """Has the page exchange cookies now, also under these paths, and waits a moment for that."""
    places = await arun_db_with_retry(cookies.ask_browser, conversation.pk, call.pk, paths)
    give_up_at, pause = time.monotonic() + _PATIENCE_SECONDS, _FIRST_PAUSE_SECONDS
    while places:
        await asyncio.sleep(pause)  # the answer may come to any process
        places = await arun_db_with_retry(cookies.still_awaited, call.session_id, places)
        if places and time.monotonic() > give_up_at:
            await arun_db_with_retry(cookies.give_up_on_browser, call.session_id, places)
            return
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
