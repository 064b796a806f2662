"""Whose allowances of the process's time a visitor's work draws on."""

from collections.abc import Mapping
from typing import Any

from ...models import Session
from ...tools import API_KEY, IN_PROCESS
from ..base.db_queue import Payer
from ..base.pacing import Account
from .rates import network

_ALLOWANCES = {"visitor": 1, "address": 1.5, "network": 10}


def is_trusted(visit: Mapping[str, Any]) -> bool:
    """Tells whether it is the site's own code or one of its programs, which may serve many people."""
    return visit.get("authenticator") in (API_KEY, IN_PROCESS)


def holders(visitor: str, visit: Mapping[str, Any], *, is_guest: bool) -> dict[str, str]:
    """Returns who answers for a visitor's use, by kind. A guest can become a new visitor at will."""
    if is_trusted(visit):
        return {}
    found = {"visitor": visitor}
    if is_guest:
        address = visit.get("address", "")
        found["address"] = network(address, ipv6_bits=56)
        if (wider := network(address, ipv4_bits=24, ipv6_bits=48)) != found["address"]:
            found["network"] = wider
    return found


def payer_for(visitor: str, visit: Mapping[str, Any], *, is_guest: bool) -> Payer:
    keys = holders(visitor, visit, is_guest=is_guest)
    return Payer(visitor, tuple(Account(key, _ALLOWANCES[kind]) for kind, key in keys.items()))


def payer_of(session: Session) -> Payer:
    return payer_for(session.visitor, session.visit, is_guest=session.user_id is None)
