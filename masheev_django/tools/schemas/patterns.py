"""Fits a client's regular expressions to an engine that never backtracks, and weighs them."""

import re

from .subschemas import Schema

_TOKEN = re.compile(r"\\[pPux]\{[^{}]*\}|\\[pP]\w|\\.|\[(?:\\.|[^\]\\])*\]?|\{[\d\s,]+\}|.", re.DOTALL)
_LOOKAHEADS = ("(?=", "(?!")
_UNICODE_CLASS_WEIGHT = 20


def looks_ahead(pattern: str) -> bool:
    return any(opening in pattern for opening in _LOOKAHEADS)


def as_conditions(pattern: str) -> list[Schema]:
    """Schemas that together match as the pattern does: `^(?=a)(?!b)c` is `^a`, not `^b`, and `^c`."""
    conditions: list[Schema] = []
    if not pattern.startswith("^") or not looks_ahead(pattern):
        return [{"pattern": pattern}]
    start, depth = 1, 0
    for token in _TOKEN.finditer(pattern, 1):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 and token[0] == "|":  # the look-ahead binds only its own alternative
            return [{"pattern": pattern}]
        if depth == 0 and pattern.startswith(_LOOKAHEADS, start):
            ahead = {"pattern": f"^(?:{pattern[start + 3 : token.start()]})"}
            conditions.append(ahead if pattern[start + 2] == "=" else {"not": {"type": "string"} | ahead})
            start = token.end()
    return [*conditions, {"pattern": f"^{pattern[start:]}"}]


def weight(pattern: str) -> int:
    """About how many characters it has with `{n}` written out. Matching costs that for each one of input."""
    groups, last = [0], 0
    for token in _TOKEN.findall(pattern):
        if token == "(":
            groups.append(0)
        elif token == ")":
            last = groups.pop()
            groups = groups or [0]
            groups[-1] += last
        elif token.startswith("{") and (counts := re.findall(r"\d{1,9}", token)):
            times = max(1, *map(int, counts))
            groups[-1] += last * (times - 1)
            last = min(last * times, 10**9)
        elif token not in ("?", "*", "+", "|") and not token.isspace():
            last = 1 + len(token.encode()) // 40 + _UNICODE_CLASS_WEIGHT * token.lower().count("\\p")
            groups[-1] += last
    return sum(groups)
