"""A visitor whose message says what the model is to do."""

import json

from masheev_django.client.connection import pause_before_poll
from tests.support.visitor import Visitor

ANSWER = "Done."


class Refused(Exception):
    """Its argument is the status, with the code if there is one."""


def checked(response):
    if not response.ok:
        is_ours = response.headers.get("Content-Type") == "application/json"
        raise Refused(f"{response.status_code} {response.json()['code'] if is_ours else 'from the site'}")
    return response


class Planner(Visitor):
    def __init__(self, url, address, username=None, **session):
        super().__init__(url)
        self.http.headers["X-Forwarded-For"] = address
        if username:
            checked(self.http.get(f"{url}/sign-up/{username}/", timeout=90))
        self.open(**session)

    def request(self, *args, **kwargs):
        return checked(super().request(*args, **kwargs))

    def ask(self, **plan):
        """Sends a message, and returns its turn when that ends or pauses."""
        return self.settled(self.say(f"Plan:{json.dumps(plan)}"))

    def settled(self, turn):
        """Asks again while the turn is running, at the pace of the program clients."""
        polls = 0
        while turn["status"] == "running":
            pause_before_poll(polls := polls + 1)
            turn = self.get(f"conversations/{self.conversation_id}/turn/").json()
        return turn
