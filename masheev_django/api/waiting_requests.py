"""Decides which requests may wait for the engine. Under WSGI each keeps a thread from the site's pages."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from weakref import WeakSet

from django.utils.translation import gettext_lazy as _
from rest_framework.request import Request

from .. import engine
from ..conf import limits
from ..errors import Unavailable
from ..models import Session

_LONGEST_WAIT_SECONDS = 60
_LONGEST_SINGLE_THREADED_SECONDS = 25  # gunicorn kills such a worker after 30


class Place:
    """One request's leave to wait, for up to `seconds`."""

    def __init__(self, visitor: str, seconds: float) -> None:
        self.visitor = visitor
        self.seconds = seconds

    def close(self) -> None:
        with _lock:
            _taken.discard(self)


# Weak, since nothing closes a streaming response that middleware has replaced.
_taken = WeakSet[Place]()
_lock = threading.Lock()


@contextmanager
def allowed_wait(
    request: Request, session: Session, seconds: float, *, can_ask_again: bool = True
) -> Iterator[float]:
    """Gives how long this request may wait: not at all, if too many do."""
    if not (seconds and (place := _take_place(request, session, can_ask_again=can_ask_again))):
        yield 0
        return
    with closing(place):
        yield min(seconds, place.seconds)


def require_place(request: Request, session: Session) -> Place:
    """For a client that cannot ask again for its turn. Call it before anything changes."""
    if place := _take_place(request, session, can_ask_again=False):
        return place
    raise Unavailable(
        "busy", _("The assistant is busy right now. Please try again in a moment."), retry_after=2
    )


def _take_place(request: Request, session: Session, *, can_ask_again: bool) -> Place | None:
    """Half of the places are kept for clients that cannot ask again, and a visitor gets half at most."""
    threaded, limit = request.META.get("wsgi.multithread"), limits().waiting_requests
    place = Place(session.visitor, _LONGEST_WAIT_SECONDS if threaded else _LONGEST_SINGLE_THREADED_SECONDS)
    if limit is None or hasattr(request, "scope") or not engine.is_serving():
        return place
    half = math.ceil(limit / 2)
    with _lock:
        visitors = [other.visitor for other in _taken]
        if can_ask_again:
            has_room = threaded and len(visitors) < half and not engine.is_paced(engine.payer_of(session))
        else:
            has_room = len(visitors) < limit and (
                session.api_key_id or visitors.count(session.visitor) < half
            )
        if not has_room:
            return None
        _taken.add(place)
    return place
