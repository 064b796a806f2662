"""Keeps a page that fails at every reading from mailing the site's ADMINS every few minutes."""

import logging
import time

from django.http import HttpRequest

_DAY_SECONDS = 24 * 60 * 60


class OncePerDay(logging.Filter):
    """Passes Django's record of a failed request of this class once a day for each address and status."""

    def __init__(self, request_class: type[HttpRequest]) -> None:
        super().__init__()
        self._request_class = request_class
        self._logged: set[tuple[str, str, int]] = set()
        self._forget_at = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not isinstance(request := getattr(record, "request", None), self._request_class):
            return True
        if time.monotonic() >= self._forget_at:
            self._logged, self._forget_at = set(), time.monotonic() + _DAY_SECONDS
        failure = request.META["HTTP_HOST"], request.path, getattr(record, "status_code", 0)
        is_new = failure not in self._logged
        self._logged.add(failure)
        return is_new
