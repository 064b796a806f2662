"""How many of the threads that run the site's code a visitor may hold."""

from ...tools import API_KEY, IN_PROCESS, ToolContext
from ..base.site_code.fair_pool import Share
from .rates import network

_VISITORS_PART = 0.25


def thread_share(ctx: ToolContext) -> Share:
    visitor = ctx.conversation.visitor
    if ctx.visit.authenticator in (API_KEY, IN_PROCESS):  # one program may serve many people
        return Share(visitor)
    is_guest = not ctx.user.is_authenticated
    return Share(visitor, _VISITORS_PART, network(ctx.visit.address, ipv6_bits=56) if is_guest else "")
