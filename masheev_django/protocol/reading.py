"""Turns what a client sent into one of the protocol's models, or refuses it."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ..conf import exceeds, limits
from ..errors import BadInput, TooLarge
from ..text import parse_json

T = TypeVar("T")

_MOST_PROBLEMS = 5


def check_size(size: int) -> None:
    if exceeds(size, limit := limits().body_bytes):
        raise TooLarge("too_large", f"A body or frame may have at most {limit} bytes.")


def read_json(source: str | bytes) -> Any:
    check_size(len(source))
    try:
        return parse_json(source, limits().json_depth)
    except ValueError as error:
        raise BadInput("bad_json", f"That cannot be read as JSON: {error}.") from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def validated(shape: type[T], data: Any) -> T:
    try:
        value: T = _adapter(shape).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)[:_MOST_PROBLEMS]
        causes = (
            ": ".join(filter(None, (".".join(map(str, p["loc"]))[:100], p["msg"][:300]))) for p in problems
        )
        raise BadInput("invalid_request", "; ".join(causes)) from None
    return value
