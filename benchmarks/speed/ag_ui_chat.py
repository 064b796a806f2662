"""A conversation over AG-UI. The same client talks to masheev-django and to django-ag-ui."""

import json
from uuid import uuid4

from .chats import Chat, Stopwatch
from .plan import Plan, WrongAnswer
from .servers import OURS
from .sites.shop import NEEDS_APPROVAL

CLIENT_CALL = Plan(tool="add_to_cart", arguments={"product": "kettle"}, proof="in the cart")
APPROVED_CALL = Plan(tool=NEEDS_APPROVAL, proof="refunded")
_CLIENT_TOOL = {
    "name": CLIENT_CALL.tool,
    "description": "Put a product in the cart on the page.",
    "parameters": {"type": "object", "properties": {"product": {"type": "string"}}, "required": ["product"]},
}


def _message(role, **fields):
    return {"id": str(uuid4()), "role": role, **fields}


class AgUiChat(Chat):
    async def say(self, plan):
        watch, thread = Stopwatch(plan), str(uuid4())
        messages = [_message("user", content=plan.message)]
        call, outcome = await self._run(plan, watch, threadId=thread, messages=messages)
        messages.append(_message("assistant", toolCalls=[call]))
        if plan == CLIENT_CALL:
            messages.append(_message("tool", toolCallId=call["id"], content=f"The kettle is {plan.proof}."))
            await self._run(plan, watch, threadId=thread, messages=messages)
        elif plan == APPROVED_CALL:
            (interrupt,) = outcome["interrupts"]
            decision = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
            await self._run(plan, watch, threadId=thread, messages=messages, resume=[decision])
        plan.check(watch.text)
        return watch.stop()

    async def _run(self, plan, watch, **fields):
        """Returns the tool call that the run announced, and its outcome."""
        tools = [_CLIENT_TOOL] if plan == CLIENT_CALL else []
        body = {"runId": str(uuid4()), "tools": tools, "context": [], "state": {}, "forwardedProps": {}}
        headers = self.site.browser_headers | {"Accept": "text/event-stream"}
        path = "/guarded/" if plan == APPROVED_CALL else "/agent/"
        if self.site.product == OURS:
            path, headers["Authorization"] = "/masheev/api/ag-ui/", f"Bearer {self.site.token}"

        call, event = {"type": "function", "function": {"arguments": ""}}, {}
        async with self.site.http.post(self.site.url + path, json=body | fields, headers=headers) as response:
            if not response.ok:
                raise WrongAnswer(f"POST {path} gave {response.status}: {(await response.text())[:500]}")
            async for line in response.content:
                if not line.startswith(b"data:"):
                    continue
                event = json.loads(line[5:])
                match event["type"]:
                    case "TEXT_MESSAGE_CONTENT":
                        watch.add(event["delta"])
                    case "TOOL_CALL_START":
                        call["id"], call["function"]["name"] = event["toolCallId"], event["toolCallName"]
                    case "TOOL_CALL_ARGS":
                        call["function"]["arguments"] += event["delta"]
        if event.get("type") != "RUN_FINISHED":
            raise WrongAnswer(f"The run ended with {event}")
        return call, event.get("outcome")
