"""Responses that wait for the engine.

Django keeps a thread for each ASGI request until its response is sent. So under `with_masheev` a view
answers with a placeholder, the middleware adds its headers, and the waiting happens after Django lets go.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework.request import Request

from .. import engine
from .responses import REFUSALS, refusal_response
from .waiting_requests import Place

_SLOT = "masheev.later"
_BODY_HEADERS = (b"content-length", b"content-encoding", b"content-type", b"etag")

Send = Callable[[dict[str, Any]], Awaitable[None]]


def defer_response(
    request: Request, answer: Callable[[], Awaitable[HttpResponse]], status: int = 200
) -> HttpResponse:
    """`status` is that of the answer unless it is refused, and is what the site's middleware sees."""

    async def answer_or_refuse() -> HttpResponse:
        try:
            return await answer()
        except REFUSALS as error:
            return refusal_response(error, request)

    if placeholder := _placeholder(request, answer_or_refuse, status):
        return placeholder
    if not engine.is_serving() or engine.must_run_inline():
        return engine.run_with_worker(answer_or_refuse)
    # A loop and a thread of its own would cost a poll more than its answer does.
    return asyncio.run_coroutine_threadsafe(answer_or_refuse(), engine.serving_loop()).result()


def defer_stream(
    request: Request, chunks: Callable[[], AsyncGenerator[bytes]], content_type: str, place: Place
) -> HttpResponseBase:
    """Each chunk reaches the client as it is made. The generator is closed if the client leaves.

    `place` is given up when the response ends.
    """

    async def streamed() -> StreamingHttpResponse:
        return response(chunks())

    def response(content: Any) -> StreamingHttpResponse:
        # The first header stops GZipMiddleware from holding chunks back, and the second stops nginx.
        headers = {"Content-Encoding": "identity", "X-Accel-Buffering": "no"}
        streaming = StreamingHttpResponse(content, content_type=content_type, headers=headers)
        streaming.chunks = content  # type: ignore[attr-defined]
        return streaming

    async def gather() -> list[bytes]:
        return [chunk async for chunk in chunks()]

    if placeholder := _placeholder(request, streamed):
        return placeholder
    if not engine.is_serving() or engine.must_run_inline():
        with closing(place):
            return response(engine.run_with_worker(gather))
    return response(chunks() if hasattr(request, "scope") else _from_workers_loop(chunks(), place))


def _from_workers_loop(chunks: AsyncGenerator[bytes], place: Place) -> Iterator[bytes]:
    loop = engine.serving_loop()

    async def step() -> bytes | None:
        return await anext(chunks, None)

    try:
        while (chunk := asyncio.run_coroutine_threadsafe(step(), loop).result()) is not None:
            yield chunk
    finally:
        place.close()
        asyncio.run_coroutine_threadsafe(chunks.aclose(), loop)


def _placeholder(
    request: Request, finish: Callable[[], Awaitable[HttpResponseBase]], status: int = 200
) -> HttpResponse | None:
    slot = getattr(request, "scope", {}).get(_SLOT)
    if slot is None:
        return None
    slot.append(finish)
    return HttpResponse(content_type="application/json", status=status)


async def serve_http(application: Any, scope: dict[str, Any], receive: Any, send: Send) -> None:
    """Runs a request through the site's application, and then finishes any answer that was put off."""
    slot: list[Callable[[], Awaitable[Any]]] = []
    start: dict[str, Any] = {}

    async def hold_back(message: dict[str, Any]) -> None:
        # A middleware may have put an error in the placeholder's place.
        if slot and message["type"] == "http.response.start" and message["status"] in (200, 201):
            start.update(message)
        elif not start:
            await send(message)

    await application({**scope, _SLOT: slot}, receive, hold_back)
    if start:
        headers = [(name, value) for name, value in start["headers"] if name.lower() not in _BODY_HEADERS]
        answering = asyncio.ensure_future(_answer(slot[0], headers, send))
        leaving = asyncio.ensure_future(receive())  # all that can still come is the disconnect
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            if not answering.cancel():
                answering.result()


async def _answer(
    finish: Callable[[], Awaitable[Any]], headers: list[tuple[bytes, bytes]], send: Send
) -> None:
    response = await finish()
    if not response.streaming:
        response["Content-Length"] = len(response.content)
    headers += [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    if response.streaming:
        async with aclosing(response.chunks) as chunks:
            async for chunk in chunks:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body", "body": b"" if response.streaming else response.content})
