"""A scripted server that refuses what a vendor refuses, in the vendor's words."""

from dataclasses import dataclass

from tests.support.model_server import ScriptedServer


def rule(source, status=400):
    """Marks a method as one of the vendor's rules, and says where that rule is published.

    The method takes the `Exchange` and yields a message, or a whole error body, for each breach.
    """

    def mark(method):
        method.source, method.status = source, status
        return method

    return mark


@dataclass
class Refusal:
    rule: str
    error: dict | list
    body: dict


class StandIn(ScriptedServer):
    """A subclass has `settings`, `stream` and rules, which run in order, a base class's first.

    A refused request goes to `refusals` and not to `requests`, and takes no reply from the script. Setting
    a rule's name to None in a subclass lifts it.
    """

    key = "sk-stand-in-0123456789"

    def reset(self):
        super().reset()
        self.refusals = []

    def error_body(self, message, status):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    def answer(self, exchange):
        names = dict.fromkeys(name for cls in reversed(type(self).__mro__) for name in vars(cls))
        for name in names:
            if hasattr(check := getattr(type(self), name), "source"):
                for breach in check(self, exchange):
                    error = self.error_body(breach, check.status) if isinstance(breach, str) else breach
                    self.refusals.append(Refusal(name, error, exchange.body))
                    return exchange.refuse(check.status, error)
        return super().answer(exchange)
