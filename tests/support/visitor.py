"""A visitor's side of the HTTP API and the socket, in plain JSON."""

import json
import time

import requests
from websockets.sync.client import connect

from .waiting import PATIENCE


def body_of(response):
    assert response.ok, f"{response.status_code} {response.text}"
    return response.json()


class Visitor:
    """Keeps cookies, a session token and the conversation that it is in."""

    def __init__(self, url, prefix="masheev/"):
        self.origin = url
        self.url = f"{url}/{prefix}"
        self.http = requests.Session()
        self.http.trust_env = False
        self.token = self.session = self.conversation_id = None

    def request(self, method, path, body=None, headers=None):
        """Returns the response, whatever its status. `path` is under `api/`."""
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        url = f"{self.url}api/{path}"
        return self.http.request(method, url, json=body, headers=bearer | (headers or {}), timeout=90)

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, body=None):
        return self.request("POST", path, body or {})

    def open(self, headers=None, **body):
        self.token = None
        csrf = body_of(self.get("csrf/"))
        headers = {csrf["headerName"]: csrf["token"], **(headers or {})}
        self.session = body_of(self.request("POST", "sessions/", {"inboxId": "default", **body}, headers))
        self.token = self.session["token"]
        return self

    def act(self, action, body=None, wait=PATIENCE):
        """Posts to the conversation's `messages`, `resume`, `stop` or `retry`, and returns the turn."""
        return body_of(self.post(f"conversations/{self.conversation_id}/{action}/?wait={wait}", body))

    def say(self, content, wait=PATIENCE, **fields):
        if not self.conversation_id:
            self.conversation_id = body_of(self.post("conversations/"))["conversationId"]
        return self.act("messages", {"content": content, **fields}, wait)

    def decide(self, turn, approved=True):
        approval_id = turn["pendingApproval"]["approvalId"]
        return self.act("resume", {"approval": {"approvalId": approval_id, "approved": approved}})

    def answer(self, turn, output):
        result = {"executionId": turn["pendingAction"]["executionId"], "success": True, "output": output}
        return self.act("resume", {"toolResult": result})

    def transcript(self):
        return body_of(self.get(f"conversations/{self.conversation_id}/"))

    def socket(self, origin=None, **hello):
        """A socket that has said hello and read `ready`. It joins the visitor's conversation, if any."""
        socket = Socket(f"ws{self.url.removeprefix('http')}socket/", origin or self.origin)
        socket.send("hello", **{"token": self.token, "conversationId": self.conversation_id, **hello})
        socket.until("ready")
        return socket


class Socket:
    def __init__(self, url, origin=None, **options):
        opening = connect(url, origin=origin, proxy=None, open_timeout=PATIENCE, max_size=None, **options)
        self.connection = opening.__enter__()
        self.frames = []  # everything read so far

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.connection.close()

    def send(self, type, /, **fields):
        self.connection.send(json.dumps({"type": type, **fields}))

    def until(self, type, /, timeout=PATIENCE, **fields):
        """Reads on to the next frame of this type with these fields, and returns it."""
        wanted = {"type": type, **fields}
        deadline = time.monotonic() + timeout
        while True:
            try:
                frame = json.loads(self.connection.recv(max(0, deadline - time.monotonic())))
            except TimeoutError:
                raise TimeoutError(f"no {wanted} after {self.frames}") from None
            self.frames.append(frame)
            if wanted.items() <= frame.items():
                return frame

    def seen(self, type):
        return [frame for frame in self.frames if frame["type"] == type]
