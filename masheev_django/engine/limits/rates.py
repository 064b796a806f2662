"""Limits how often a visitor, or an address, may do things."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from ..base.db import write_transaction
from . import counters

_ADDRESSES_PER_HOUR = 10


@lru_cache(maxsize=1024)
def network(address: str, *, ipv4_bits: int = 32, ipv6_bits: int = 64) -> str:
    """Returns the block that an address is in. One subscriber holds at least an IPv6 /64."""
    try:
        has_port = address.startswith("[") or address.count(":") == 1  # as Azure's gateways forward it
        ip = ipaddress.ip_address((urlsplit(f"//{address}").hostname or "") if has_port else address)
    except ValueError:
        return "unknown"
    if isinstance(ip, ipaddress.IPv6Address):
        if not ip.ipv4_mapped:
            return str(ipaddress.IPv6Network((int(ip), ipv6_bits), strict=False))
        ip = ip.ipv4_mapped
    return str(ip if ipv4_bits == ip.max_prefixlen else ipaddress.IPv4Network((ip, ipv4_bits), strict=False))


def _count(key: str, limit: int | None, seconds: int, message: object) -> None:
    if limit is not None and (total := counters.add({key: 1}, seconds)[key]).value > limit:
        raise TooMany("rate_limited", message, retry_after=total.seconds_left)


def count_message(visitor: str) -> None:
    message = _("You are sending messages too quickly. Please wait a moment.")
    _count(f"messages:{visitor}", limits().messages_per_minute, 60, message)


def count_session(visitor: str) -> None:
    message = _("The chat was opened too many times. Please wait a moment.")
    _count(f"sessions:{visitor}", limits().sessions_per_minute, 60, message)


def count_small_action(visitor: str) -> None:
    """Counts a rating, progress note or tool update, since each of those stores a row too."""
    per_minute = limits().messages_per_minute
    message = _("That was too many requests. Please wait a moment.")
    _count(f"actions:{visitor}", per_minute and per_minute * 30, 60, message)


def count_new_visitor(address: str) -> None:
    message = _("Too many new chats came from your network. Please try again later.")
    _count(f"visitors:{network(address)}", limits().visitors_per_hour, 3600, message)


def count_new_address(visitor: str) -> None:
    message = _("That was too many requests. Please wait a moment.")
    _count(f"addresses:{visitor}", _ADDRESSES_PER_HOUR, 3600, message)


def count_mail(key: str, seconds: int) -> int:
    """Counts one mail, and returns how many there have been under this key in the period."""
    with write_transaction():  # for its lock timeout, since no database thread runs this
        return counters.add({f"mail:{key}": 1}, seconds)[f"mail:{key}"].value
