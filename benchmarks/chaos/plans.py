"""What visitors ask for, and a model that does as it is asked. Each message is the plan of its turn."""

import json

from tests.support import Reply

# An op that ends in one of these makes its process die inside the tool, or freeze before storing the call.
CRASH, PAUSE = "-crash", "-pause"
PAGE_TOOLS = [
    {
        "name": name,
        "description": "Runs in the page.",
        "parameters": {"type": "object", "properties": {"op": {"type": "string"}}},
        "needsApproval": name == "page_confirmed",
        "timeout": 30_000,
    }
    for name in ("page", "page_confirmed")
]
_WEIGHTS = {
    "act": 5,
    "look_up": 1,
    "page": 3,
    "page_confirmed": 1,
    "notify": 2,
    "credit": 1,
    "refund": 4,
    "pay": 3,
}


def random_plan(rng, key, order):
    """Up to two rounds of up to three calls."""
    rounds = []
    for round_number in range(rng.choice([0, 1, 1, 1, 2])):
        names = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=rng.choice([1, 1, 2, 3]))
        rounds.append(
            [
                (name, {"op": f"{key}.{round_number}.{index}"} | _refund(rng, name, order))
                for index, name in enumerate(names)
            ]
        )
    return {"key": key, "rounds": rounds}


def _refund(rng, name, order):
    return {"order": order, "amount": rng.randint(35, 70)} if name == "refund" else {}


def aimed_plan(key, mishap):
    return {"key": key, "rounds": [[("act", {"op": key + mishap})]]}


def answer_to(key):
    return f"This is the whole answer to {key}, said once."


def follow_plan(request):
    """Stateless, so that any process may ask again."""
    messages = request["messages"]
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    said = messages[last]["content"].splitlines()[-1]  # messages with no answer between them are joined
    if not said.startswith("{"):
        return Reply("Staff have decided.")
    plan = json.loads(said)
    done = sum(bool(message.get("tool_calls")) for message in messages[last:])
    if done < len(plan["rounds"]):
        return Reply(calls=plan["rounds"][done])
    return Reply(answer_to(plan["key"]), delay=0.03)
