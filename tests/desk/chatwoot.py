"""A stand-in for one API inbox of Chatwoot's: its Client API, and the webhooks that it sends.

The rules follow Chatwoot's source: `public/api/v1/inboxes/*_controller.rb`, `ContactInboxWithContactBuilder`
and `Conversations::EventDataPresenter`. The signature is as its webhooks' receivers check it.
"""

import hmac
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from uuid import uuid4

IDENTIFIER, SECRET = "inbox-identifier", "webhook-secret"
PATH = re.compile(
    rf"/public/api/v1/inboxes/{IDENTIFIER}/contacts(?:/([^/]+)/conversations(?:/(\d+)/messages)?)?"
)


class Chatwoot:
    def __init__(self):
        self.contacts, self.conversations = set(), {}  # source ids; and by display id, a source id
        self.messages, self.webhooks = [], []
        self._ids = count(1)
        desk = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                is_json = self.headers.get("Content-Type") == "application/json"
                status, answer = desk._answer(self.command, self.path, json.loads(body) if is_json else {})
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_GET = do_POST = answer

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/public/api/v1/inboxes/{IDENTIFIER}/"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, method, path, body):
        if not (match := PATH.fullmatch(path)):
            return 404, {}
        source, conversation = match[1], match[2] and int(match[2])
        if not source:  # a source id that is known gives the same contact
            self.contacts.add(source := body.get("source_id") or str(uuid4()))
            return (200, {"source_id": source}) if method == "POST" else (404, {})
        if source not in self.contacts or (conversation and self.conversations.get(conversation) != source):
            return 404, {"error": "Resource could not be found"}
        if conversation:
            if len(body.get("content") or "") > 150_000:
                return 422, {}
            return 200, self.add_message(conversation, body.get("content"), "incoming")
        if method == "GET":
            return 200, [{"id": key} for key, owner in self.conversations.items() if owner == source]
        self.conversations[key := next(self._ids)] = source  # each POST makes another
        self._notify("conversation_created", {"id": key, "contact_inbox": {"source_id": source}})
        return 200, {"id": key, "messages": []}

    def add_message(self, conversation, content, message_type, private=False):
        """Every message is sent to the webhook: the contact's own too, and private notes."""
        thread = {"id": conversation, "contact_inbox": {"source_id": self.conversations[conversation]}}
        message = {
            "id": next(self._ids),
            "content": content,
            "message_type": message_type,
            "private": private,
        }
        self.messages.append(message)
        for event in ("message_created", "message_updated"):
            self._notify(event, message | {"conversation": thread})
        return message

    def _notify(self, event, payload):
        body, now = json.dumps(payload | {"event": event}), str(int(time.time()))
        digest = hmac.new(SECRET.encode(), f"{now}.{body}".encode(), "sha256").hexdigest()
        self.webhooks.append(
            (body, {"X-Chatwoot-Timestamp": now, "X-Chatwoot-Signature": f"sha256={digest}"})
        )
