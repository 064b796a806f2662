"""The labelled requests, as histories, and what counts as a right answer to one."""

import json
import re
import tomllib
from decimal import Decimal, InvalidOperation
from pathlib import Path

from masheev_django.providers import HANDOFF_TOOL, SEARCH_TOOL, Entry, PastCall

DEFAULTS = {"quantity": 1}  # saying so and leaving it out are the same request


def read(name):
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())


def earlier_turns(case):
    return [read("chats")[name] for name in case.get("after", ())]


def history(turns):
    entries = []
    for number, chat in enumerate(turns):
        entries.append(Entry("user", chat["said"]))
        if "tool" in chat:
            call = PastCall(f"call_{number}", chat["tool"], chat.get("arguments", {}), chat["result"])
            entries.append(Entry("assistant", "", [call]))
        entries.append(Entry("assistant", chat["answer"]))
    return entries


def is_right(case, calls):
    """The labelled tool alone, with each labelled argument and no other; or no call if none is labelled.

    A search of the help pages is a way to answer in words, and so counts as no call.
    """
    calls = [call for call in calls if call.name != SEARCH_TOOL]
    if [call.name for call in calls] != ([case["tool"]] if "tool" in case else []):
        return False
    if not calls or case["tool"] == HANDOFF_TOOL:  # whose arguments are free text for staff
        return True
    wanted = DEFAULTS | {name: value for name, value in case.items() if name not in ("after", "say", "tool")}
    try:
        written = json.loads(calls[0].arguments or "{}")
        given = DEFAULTS | {name: value for name, value in written.items() if value is not None}
        return given.keys() == wanted.keys() and all(_matches(wanted[name], given[name]) for name in wanted)
    except (ValueError, AttributeError, InvalidOperation):
        return False


def _matches(wanted, given):
    if isinstance(wanted, str):
        return re.search(wanted, str(given), re.IGNORECASE) is not None
    return Decimal(str(given)) == wanted
