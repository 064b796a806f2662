"""A visitor's conversation, through each door. `async with` opens it, and `say` takes one checked turn."""

import json
import time
from typing import NamedTuple
from uuid import uuid4

from .plan import WrongAnswer


class Delays(NamedTuple):
    """Seconds from sending the message, less the time that the model spent."""

    first_text: float
    end: float


class Stopwatch:
    def __init__(self, plan):
        self._plan = plan
        self._started = time.perf_counter()
        self._first_text = None
        self.text = ""

    def add(self, text):
        if text and self._first_text is None:
            self._first_text = time.perf_counter() - self._started
        self.text += text

    def stop(self):
        return Delays(self._first_text, time.perf_counter() - self._started - self._plan.model_seconds)


class Chat:
    def __init__(self, site):
        self.site = site

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        pass


async def fetch(site, method, path, body=None, token=None):
    headers = site.browser_headers | ({"Authorization": f"Bearer {token}"} if token else {})
    async with site.http.request(method, site.url + path, json=body, headers=headers) as response:
        content = await response.read()
    if not response.ok:
        raise WrongAnswer(f"{method} {path} gave {response.status}: {content[:500]!r}")
    return json.loads(content or "null")


async def open_session(site):
    await fetch(site, "GET", "/masheev/api/csrf/")
    opened = await fetch(site, "POST", "/masheev/api/sessions/", {"inboxId": "default"})
    if not opened["signedIn"]:
        raise WrongAnswer("The session is anonymous.")
    return opened["token"]


class SocketChat(Chat):
    def __init__(self, site, token=None, conversation_id=None, after=0):
        super().__init__(site)
        self.token = token or site.token
        self.conversation_id, self.seq = conversation_id, after

    async def __aenter__(self):
        url = self.site.url
        self.socket = await self.site.http.ws_connect(f"{url}/masheev/socket/", origin=url)
        hello = {"token": self.token, "conversationId": self.conversation_id, "after": self.seq}
        await self.socket.send_json({"type": "hello", **hello})
        await self.receive()  # ready
        return self

    async def __aexit__(self, *error):
        await self.socket.close()

    async def receive(self):
        frame = await self.socket.receive_json(timeout=120)
        if frame["type"] == "error":
            raise WrongAnswer(frame)
        return frame

    async def send(self, message):
        await self.socket.send_json({"type": "message", **message})

    async def say(self, plan):
        watch = Stopwatch(plan)
        await self.send({"content": plan.message, "clientMessageId": uuid4().hex})
        while (frame := await self.receive())["type"] != "turn":
            if frame["type"] == "delta":
                watch.add(frame["text"])
        plan.check(frame["content"] if frame["status"] == "done" else frame)
        plan.check(watch.text)
        self.conversation_id, self.seq = frame["conversationId"], frame["seq"]
        return watch.stop()


class CrossingChat(SocketChat):
    """Listens on one of two processes, and posts its message to the other."""

    def __init__(self, both, site):
        super().__init__(site)
        (self.other,) = (each for each in both if each is not site)

    async def __aenter__(self):
        started = await fetch(self.site, "POST", "/masheev/api/conversations/", {}, self.token)
        self.conversation_id = started["conversationId"]
        return await super().__aenter__()

    async def send(self, message):
        path = f"/masheev/api/conversations/{self.conversation_id}/messages/?wait=0"
        await fetch(self.other, "POST", path, message, self.token)


class HttpChat(Chat):
    async def say(self, plan):
        watch = Stopwatch(plan)
        body = {"messages": [{"role": "user", "content": plan.message}], "clientMessageId": uuid4().hex}
        turn = await fetch(self.site, "POST", "/masheev/api/conversations/", body, self.site.token)
        plan.check(turn["content"] if turn["status"] == "done" else turn)
        watch.add(turn["content"])
        return watch.stop()


class FirstVisit(Chat):
    """A turn that also pays for opening its session, and for opening and closing its socket."""

    async def say(self, plan):
        async with SocketChat(self.site, await open_session(self.site)) as chat:
            return await chat.say(plan)


class AiAssistantChat(Chat):
    """Its POST returns no answer. Fetching that is left until the clock has stopped, in the peer's favour."""

    async def say(self, plan):
        watch = Stopwatch(plan)
        thread = await fetch(self.site, "POST", "/ai-assistant/threads/", {"name": "Chat"})
        self.plan, self.path = plan, f"/ai-assistant/threads/{thread['id']}/messages/"
        await fetch(self.site, "POST", self.path, {"assistant_id": "shop", "content": plan.message})
        return watch.stop()

    async def __aexit__(self, error_type, *error):
        if error_type is None:
            self.plan.check((await fetch(self.site, "GET", self.path))[-1]["content"])
