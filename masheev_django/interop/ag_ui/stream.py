"""One run's server-sent events. Closing the stream stops nothing."""

import asyncio
from collections.abc import AsyncGenerator, Iterable

from ag_ui.core import (
    PROTOCOL_VERSION,
    BaseEvent,
    RunAgentInput,
    RunErrorEvent,
    RunFinishedEvent,
    RunStartedEvent,
)
from ag_ui.encoder import EventEncoder
from django.utils import translation

from ... import engine
from ...api.responses import REFUSALS, as_refusal
from ...models import Session
from .intake import Place
from .translation import Translator

_KEEP_ALIVE_SECONDS = 15  # proxies close a silent response
_encoder = EventEncoder()


async def stream_run(session: Session, run: RunAgentInput, place: Place | None) -> AsyncGenerator[bytes]:
    events: list[BaseEvent] = [
        RunStartedEvent(thread_id=run.thread_id, run_id=run.run_id, protocol_version=PROTOCOL_VERSION)
    ]
    if place is None:
        yield _encoded([*events, RunFinishedEvent(thread_id=run.thread_id, run_id=run.run_id)])
        return
    language = session.visit.get("language")
    translator = Translator(run, language)
    try:
        with engine.follow_conversation(session, place.conversation_id, place.after) as feed:
            while True:
                for frame in await feed.poll():
                    events += translator.translate(frame)
                if feed.seq >= (feed.history_ends or 0) and translator.has_ended:
                    break
                if events:
                    yield _encoded(events)
                    events = []
                try:
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                        await feed.wait()
                except TimeoutError:
                    yield b": keep-alive\n\n"
        events += translator.finish()
    except REFUSALS as error:
        refusal = as_refusal(error)
        with translation.override(language):
            events.append(RunErrorEvent(code=refusal.code, message=refusal.message))
    yield _encoded(events)


def _encoded(events: Iterable[BaseEvent]) -> bytes:
    return "".join(map(_encoder.encode, events)).encode()
