"""Opens the sitemap or the page with which a source starts."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.utils.translation import get_language_from_path

from ..document import Closed, Unreadable
from .visitor import Answer, Visitor, host_of

_MOST_REDIRECTS = 5


def open_start(
    visitor: Visitor,
    path: str,
    kinds: tuple[str, ...],
    most_bytes: int,
    covers: Callable[[str], bool] = lambda path: False,
) -> tuple[str, Answer]:
    """Returns a 200 and its path, after redirects that add a slash or a language, or that `covers` allows."""
    for _ in range(_MOST_REDIRECTS):
        answer = visitor.get(path, kinds, most_bytes)
        if answer.problem:
            raise Unreadable(f"{path} could not be read. {answer.problem}")
        if answer.status == 200:
            return path, answer
        if answer.status in (401, 403):
            raise Closed(f"{path} answered {answer.status}. Only pages that need no sign-in can be read.")
        if not answer.location:
            raise Unreadable(
                f"{path} answered {answer.status} on {visitor.host}. Check the path and the host."
            )
        target, host = visitor.path_of(answer.location), host_of(answer.location)
        if (
            target
            and target != path
            and (is_same_page(visitor, path, target) or (covers(target) and "?" not in target))
        ):
            path = target
        elif host != visitor.host and urlsplit(answer.location).path == urlsplit(path).path:
            raise Unreadable(f"{path} redirects to {host}. Name that host instead.")
        elif target == path:
            break
        else:  # a sign-in page, here or at another service, cannot be told from any other
            raise Closed(
                f"{path} redirects to {answer.location}. Only pages that need no sign-in can be read. If"
                " it has moved, give its new path."
            )
    raise Unreadable(
        f"{path} keeps redirecting. If the site is served by HTTPS, start its address with https."
    )


def is_same_page(visitor: Visitor, path: str, target: str) -> bool:
    """Tells whether `target` is `path`, but for a last slash or an added language."""
    return path.rstrip("/") in (target.rstrip("/"), without_language(visitor, target).rstrip("/"))


def without_language(visitor: Visitor, path: str) -> str:
    inner = path.removeprefix(visitor.prefix)
    return f"{visitor.prefix}/{inner[1:].partition('/')[2]}" if get_language_from_path(inner) else path
