"""The model, which does what a message says. In the stranger's process it would slow their clock."""

import json
import sys
import threading
import time
from collections import deque

from tests.support.model_server import ModelServer, Reply
from tests.support.process import Process
from tests.support.site_server import ROOT

from .visitors import ANSWER

MODEL_SECONDS = 0.05


class Model(Process):
    def __init__(self, directory):
        super().__init__(directory)
        self.command = [sys.executable, "-m", __name__, str(self.port)]
        self.options = {"cwd": ROOT}
        self.settings = {
            "PROVIDER": "openai",
            "MODEL": "scripted",
            "BASE_URL": f"http://127.0.0.1:{self.port}/v1",
        }


def follow_plan(request):
    messages = request["messages"]
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    plan = json.loads(messages[last]["content"].rpartition("Plan:")[2])
    time.sleep(plan.get("seconds", MODEL_SECONDS))
    usage = (len(json.dumps(request)) // 4, plan.get("tokens", 5))
    rounds = sum(message["role"] == "assistant" for message in messages[last:])
    if plan.get("tool") and rounds < plan.get("rounds", 1):
        return Reply(calls=[(plan["tool"], {})] * plan.get("calls", 1), usage=usage)
    return Reply(ANSWER, usage=usage)


if __name__ == "__main__":
    server = ModelServer(int(sys.argv[1]))
    server.default, server.requests = follow_plan, deque(maxlen=1)
    threading.Event().wait()
