"""Turns good requests into bad ones."""

import json
from copy import deepcopy

AWKWARD = [
    *(None, True, False, 0, -1, 1.5, 1e308, 2**63, 10**400, float("nan"), float("inf")),
    *(
        "",
        " ",
        "\r\n",
        "\x00",
        "\ud800",
        "\u202e",
        "\U0001f600",
        "ß" * 300,
        "x" * 20_000,
        "%s{0}{a}",
        "' OR 1--",
    ),
    *("<script>", "../..", "__proto__", "1", "true", "hello", "object", "function", "0" * 32, "(a+)+$", "["),
    *(
        [],
        [None],
        [[]],
        ["a", "a"],
        [{}] * 30,
        {},
        {"": ""},
        {"\x00": "\x00"},
        {"type": []},
        {"type": "array"},
    ),
    *({"$ref": "#"}, {"$ref": "#/nowhere"}, {"$ref": 1}, {"pattern": "["}, {"success": 1}, {"card": []}),
    json.loads("[" * 31 + "]" * 31),
    json.loads('{"a":' * 40 + "1" + "}" * 40),
]


def mangled(rng, good):
    """Bytes that differ from `good` in one to three places, in its values or in its spelling."""
    value = [deepcopy(good)]
    for _ in range(rng.choice([1, 1, 2, 3])):
        parent, key = rng.choice(list(_places(value)))
        match rng.randrange(8):
            case 0 if parent is not value:
                del parent[key]
            case 1 if isinstance(parent, dict):
                parent[str(rng.choice(AWKWARD))[:200]] = parent.pop(key)
            case 2:
                parent[key] = rng.choice([[parent[key]], {"type": parent[key]}, json.dumps(parent[key])])
            case _:
                parent[key] = deepcopy(rng.choice(AWKWARD))
    source = json.dumps(value[0]).encode()
    cut = rng.randrange(len(source))
    broken = [source[:cut], source[:cut] + rng.randbytes(3) + source[cut:], source.decode().encode("utf-16")]
    return rng.choice(broken) if rng.random() < 0.1 else source


def _places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])
