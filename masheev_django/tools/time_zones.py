"""Puts the times in arguments and results in the visitor's time zone."""

import operator
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import fields, is_dataclass
from datetime import datetime, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, TypeAdapter

_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d"
_ISO_TIME = re.compile(rf"{_DATE}[T ]{_CLOCK}(:\d\d(?P<fraction>\.\d+)?)?(Z|[+-]\d\d:?\d\d)", re.ASCII)
# Inside a longer text, only what `str(datetime)` writes. Other forms may be part of a link or a quotation.
_PRINTED_TIME = re.compile(rf"\b{_DATE} {_CLOCK}:\d\d(?P<fraction>\.\d+)?[+-]{_CLOCK}(?!:?\d)", re.ASCII)


def find_zone(name: str) -> tzinfo:
    """Returns the zone with this name or offset, or the active one if there is none."""
    if name:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
        with suppress(ValueError):  # how Django and Python name a fixed offset
            return datetime.strptime(name.removeprefix("UTC"), "%z").tzinfo or timezone.get_current_timezone()
    return timezone.get_current_timezone()


def argument_zone() -> tzinfo | None:
    """Returns the zone that times without an offset are taken in; None if the site keeps them naive."""
    return timezone.get_current_timezone() if settings.USE_TZ else None


def with_offset(text: str, zone: tzinfo) -> str:
    """Adds the zone's offset to a time that has none. Any other text is returned as it is."""
    with suppress(ValueError):
        # pydantic's reading, since it is the one that a tool's parameters get.
        if (moment := _datetime_adapter().validate_python(text)).tzinfo is None:
            written = moment.replace(tzinfo=zone).isoformat()
            return written if _ISO_TIME.fullmatch(written) else text  # old offsets have seconds
    return text


@cache
def _datetime_adapter() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)


def local_time(moment: datetime) -> datetime:
    """Converts an aware time to the active zone. A naive one is returned as it is."""
    with suppress(OverflowError):  # such as `datetime.max`, for "never"
        if timezone.is_aware(moment):
            return timezone.localtime(moment)
    return moment


def localize_text(text: str) -> str:
    """Converts a text that is a time with an offset, or the printed times inside it, to the active zone."""
    if ":" not in text:  # most strings, and all keys but a few
        return text
    if whole := _ISO_TIME.fullmatch(text):
        return _localize_match(whole)
    return _PRINTED_TIME.sub(_localize_match, text)


def _localize_match(match: re.Match[str]) -> str:
    try:
        given = datetime.fromisoformat(match[0])
    except ValueError:
        return match[0]
    if (moment := local_time(given)).utcoffset() == given.utcoffset():
        return match[0]
    written = moment.isoformat(match[0][10], "seconds")
    return written[:19] + (match["fraction"] or "") + written[19:]


def localize_json(value: Any) -> Any:
    """Applies `localize_text` to each string and key of a JSON value."""
    if isinstance(value, str):
        return localize_text(value)
    if isinstance(value, list):
        return [localize_json(item) for item in value]
    if isinstance(value, dict):
        local = {localize_text(key): localize_json(item) for key, item in value.items()}
        # Two keys may name the same instant.
        return local if len(local) == len(value) else {key: localize_json(value[key]) for key in value}
    return value


def map_datetimes(value: Any, change: Callable[[datetime], datetime]) -> Any:
    """Applies `change` to each datetime in parsed arguments, copying whatever holds one."""
    if isinstance(value, datetime):
        return change(value)
    if isinstance(value, dict):
        pairs = list(value.items())
        if (new_pairs := map_datetimes(pairs, change)) is pairs:
            return value
        mapping = copy(value)
        mapping.clear()
        mapping.update(dict(new_pairs))
        return mapping
    if isinstance(value, list | tuple | set | frozenset | deque):
        items = [map_datetimes(item, change) for item in value]
        if all(map(operator.is_, items, value)):
            return value
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, BaseModel):
        names = list(type(value).model_fields)
    elif is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in fields(value)]
    else:
        return value
    values = [getattr(value, name, None) for name in names]
    if (new_values := map_datetimes(values, change)) is values:
        return value
    record = copy(value)
    for name, item in zip(names, new_values, strict=True):
        object.__setattr__(record, name, item)  # it may be frozen, or validate each assignment
    return record
