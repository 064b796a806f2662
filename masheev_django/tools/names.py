"""The rule for tools' names."""

import re

HANDOFF_TOOL = "ask_for_a_person"


def name_problem(name: object) -> str | None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        return "a name starts with a letter and has at most 64 letters, digits and underscores"
    if name.lower() == HANDOFF_TOOL:
        return "that name is reserved"
    return None
