"""What a visitor says. The message carries the scripted model's orders, so the model keeps no state."""

import json
from dataclasses import asdict, dataclass, field

_MARK = " Script: "
_WORDS = ("Your", "order", "left", "our", "warehouse", "today", "and", "should", "arrive", "soon")
_FILLER = "I ordered a kettle last week, and would like to know more about it. "


class WrongAnswer(Exception):
    pass


def filler(length):
    return (_FILLER * (length // len(_FILLER) + 1))[:length]


@dataclass(frozen=True)
class Plan:
    tool: str = "get_order"
    arguments: dict = field(default_factory=lambda: {"order_id": 1001})
    proof: str = "shipped"  # the model gives the answer only if the tool's result holds this
    words: int = 200
    pause: float = 0  # seconds between words
    length: int = 0  # the message is padded to this many characters

    @classmethod
    def read(cls, message):
        return cls(**json.JSONDecoder().raw_decode(message.rpartition(_MARK)[2])[0])

    @property
    def message(self):
        orders = _MARK + json.dumps(asdict(self))
        return filler(max(len(_FILLER), self.length - len(orders))) + orders

    @property
    def chunks(self):
        return [" " * bool(index) + _WORDS[index % len(_WORDS)] for index in range(self.words)]

    @property
    def model_seconds(self):
        return self.pause * (self.words - 1)

    def check(self, answer):
        if answer != "".join(self.chunks):
            raise WrongAnswer(f"{self.tool} was answered with {str(answer)[:500]!r}")


BURST = Plan()
PACED = Plan(pause=0.01)
