"""The scripted model: `python -m benchmarks.speed.model_server PORT`. `GET /last` shows its last request."""

import asyncio
import sys
import time
from functools import partial

from aiohttp import web

from .model_formats import Anthropic, ChatCompletions, Responses
from .plan import Plan

_last_request = {}


async def complete(protocol, request):
    body = _last_request["body"] = await request.json()
    message, result = protocol.latest(body[protocol.history])
    plan = Plan.read(message)
    if result is None:
        chunks = None
    else:
        chunks = plan.chunks if plan.proof in result else [f"The tool's result was wrong: {result[:300]}"]
    if not body.get("stream"):
        return web.json_response(protocol.whole(plan, chunks))

    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    *events, ending = protocol.answer(chunks) if chunks else protocol.call(plan)
    started = time.monotonic()
    for index, event in enumerate(events):
        # By the clock, so that an answer takes the same time however busy this process is.
        if (early := started + index * plan.pause - time.monotonic()) > 0:
            await asyncio.sleep(early)
        await response.write(event)
    await response.write_eof(ending)
    return response


async def show_last(request):
    return web.json_response(_last_request["body"])


if __name__ == "__main__":
    application = web.Application(client_max_size=2**24)
    application.add_routes(
        web.post(each.path, partial(complete, each)) for each in (ChatCompletions, Responses, Anthropic)
    )
    application.add_routes([web.get("/last", show_last)])
    web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=2048)
