"""One connection to one server, by socket or by polling. Any failure raises one of `BROKEN`."""

import json

import requests
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

BROKEN = (OSError, WebSocketException)
PATIENCE = 5  # seconds; a frozen server accepts connections and answers none


class SocketLink:
    def __init__(self, url, record, token):
        self._record = record
        address = f"ws{url.removeprefix('http')}/masheev/socket/"
        self._socket = connect(address, proxy=None, open_timeout=PATIENCE, close_timeout=0).__enter__()
        self.send(
            {"type": "hello", "token": token, "conversationId": record.conversation_id, "after": record.seq}
        )

    def send(self, frame):
        self._socket.send(json.dumps(frame))

    def receive(self):
        try:
            frame = json.loads(self._socket.recv(1))
        except TimeoutError:
            if not self._socket.ping().wait(PATIENCE):
                raise
            return []
        if frame["type"] == "error":
            self._record.refused(frame["code"])
        return [frame]

    def close(self):
        self._socket.close()


class HttpLink:
    def __init__(self, url, record, token):
        self._record = record
        self._url = f"{url}/masheev/api/conversations/{record.conversation_id}/"
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers["Authorization"] = f"Bearer {token}"

    def send(self, frame):
        match frame:
            case {"type": "message"}:
                if self._request("POST", "messages/?wait=0", frame):
                    self._record.acknowledged.add(frame["clientMessageId"])
            case {"type": "action:result", "invocationId": call_id}:
                result = {"executionId": call_id, "success": True, "output": frame["result"]}
                self._request("POST", "resume/?wait=0", {"toolResult": result})
            case {"type": "approval:decide"}:
                self._request("POST", "resume/?wait=0", {"approval": frame})
            case {"type": "stop"}:
                self._request("POST", "stop/?wait=0", {})

    def receive(self):
        return self._request("GET", f"events/?wait=2&after={self._record.seq}").get("events", [])

    def transcript(self):
        return self._request("GET", "")

    def _request(self, method, path, body=None):
        response = self._http.request(method, self._url + path, json=body, timeout=PATIENCE)
        if response.ok:
            return response.json()
        self._record.refused("http_500" if response.status_code == 500 else response.json()["code"])
        return {}

    def close(self):
        self._http.close()
