"""Which pages may talk to an inbox, over HTTP and over the socket."""

from urllib.parse import urlsplit

from django.http import HttpResponseBase

from ..errors import Forbidden
from ..models import Inbox

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def normal_origin(origin: str) -> str:
    """Spelled as a browser sends it: lower case, with no path and no default port."""
    try:
        parts = urlsplit(origin.strip().lower())
    except ValueError:
        return ""
    host = parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    return f"{parts.scheme}://{host}" if parts.scheme and host else ""


def foreign_origin(origin: str | None, host: str, *, secure: bool) -> str | None:
    """The origin, unless it is the site's own or the client is not a page."""
    if origin is None:
        return None
    # Behind a proxy that ends TLS, the site may not know that its own pages are https.
    own = {normal_origin(f"{scheme}://{host}") for scheme in (("https",) if secure else ("https", "http"))}
    return None if normal_origin(origin) in own - {""} else origin


def _lists(allowed: list[str], origin: str) -> bool:
    return normal_origin(origin) in set(map(normal_origin, allowed)) - {""}


def any_inbox_allows(origin: str) -> bool:
    return any(_lists(allowed, origin) for allowed in Inbox.objects.values_list("allowed_origins", flat=True))


def refusal(origin: str) -> Forbidden:
    return Forbidden(
        "origin_not_allowed", f"Add {origin[:100]!r} to the inbox's allowed origins in the admin."
    )


def check_origin(inbox: Inbox, foreign: str | None) -> None:
    if foreign is not None and not _lists(inbox.allowed_origins, foreign):
        raise refusal(foreign)


def add_cors_headers(response: HttpResponseBase, origin: str, requested_headers: str | None) -> None:
    """Never allows credentials: another origin is identified by a token or not at all."""
    response["Access-Control-Allow-Origin"] = normal_origin(origin)
    response["Access-Control-Expose-Headers"] = "Retry-After"
    if requested_headers is not None:
        response["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE"
        response["Access-Control-Allow-Headers"] = requested_headers or "Authorization, Content-Type"
        response["Access-Control-Max-Age"] = "3600"
