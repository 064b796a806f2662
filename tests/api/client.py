"""The HTTP API through Django's test client, where turns run in the request."""

from django.test import Client

from tests.site.models import Entry

PICK = {"name": "pick", "description": "Pick a date.", "parameters": {"type": "object", "properties": {}}}


class Caller:
    def __init__(self, user=None, **client_options):
        self.client = Client(**client_options)
        self.token = self.conversation_id = None
        if user:
            self.client.force_login(user)

    def request(self, method, path, body=None, **headers):
        if self.token:
            headers.setdefault("authorization", f"Bearer {self.token}")
        send = getattr(self.client, method)
        if method == "get":
            return send(f"/masheev/api/{path}", headers=headers)
        return send(f"/masheev/api/{path}", body or {}, content_type="application/json", headers=headers)

    def try_open(self, headers=None, **body):
        self.token = None
        return self.request("post", "sessions/", {"inboxId": "default", **body}, **(headers or {}))

    def open(self, headers=None, **body):
        response = self.try_open(headers, **body)
        assert response.status_code == 201, response.content
        self.session = response.json()
        self.token = self.session["token"]
        return self

    def joining(self, other):
        self.conversation_id = other.conversation_id
        return self

    def post(self, action, body=None):
        return self.request("post", f"conversations/{self.conversation_id}/{action}/?wait=0", body)

    def get(self, path=""):
        return self.request("get", f"conversations/{self.conversation_id}/{path}")

    def try_say(self, content, **fields):
        if not self.conversation_id:
            self.conversation_id = self.request("post", "conversations/").json()["conversationId"]
        return self.post("messages", {"content": content, **fields})

    def say(self, content, **fields):
        return ok(self.try_say(content, **fields))

    def answer(self, turn, output=None, success=True, **more):
        result = {"executionId": turn["pendingAction"]["executionId"], "success": success, "output": output}
        return self.post("resume", {"toolResult": result | more})

    def decide(self, turn, approved=True, **more):
        decision = {"approvalId": turn["pendingApproval"]["approvalId"], "approved": approved}
        return self.post("resume", {"approval": decision | more})

    def events(self, type=None):
        return [event for event in ok(self.get("events/"))["events"] if type in (None, event["type"])]


def ok(response):
    assert response.status_code in (200, 201), response.content
    return response.json()


def refusal(response):
    body = response.json()
    assert body["message"]
    return response.status_code, body["code"]


def runs(tool=None):
    """What the test site's tools have recorded doing."""
    entries = Entry.objects.order_by("pk")
    return [entry.data for entry in entries.filter(tool=tool)] if tool else [entry.tool for entry in entries]
