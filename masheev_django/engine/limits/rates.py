"""How often a visitor, or an address, may do things."""

import ipaddress

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from . import counters


def network(address: str) -> str:
    """One subscriber holds a whole IPv6 /64, so that counts as one address."""
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return "unknown"
    if isinstance(ip, ipaddress.IPv6Address):
        return str(ip.ipv4_mapped or ipaddress.ip_network((int(ip), 64), strict=False))
    return str(ip)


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
    """Ratings, progress notes and tool updates each store a row, so they are bounded too."""
    per_minute = limits().messages_per_minute
    message = _("That was too many requests. Please wait a moment.")
    _count(f"actions:{visitor}", per_minute and per_minute * 30, 60, message)


def count_new_visitor(address: str) -> None:
    message = _("Too many new chats came from your network. Please try again later.")
    _count(f"visitors:{network(address)}", limits().visitors_per_hour, 3600, message)


def count_mail(key: str, seconds: int) -> int:
    """Counts one mail, and returns how many there have been under this key in the period."""
    return counters.add({f"mail:{key}": 1}, seconds)[f"mail:{key}"].value
