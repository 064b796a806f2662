"""Requests to the native API: sessions, retries and refusals."""

import random
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import httpx2

from ..errors import BadInput, MasheevError
from ..protocol.http import OpenedSession
from ..protocol.shapes import Problem

_TIMEOUT = httpx2.Timeout(60, connect=10)  # the server answers within 25 seconds
_LONGEST_PAUSE_SECONDS = 60
_TEMPORARY_STATUSES = (0, 429, 502, 503, 504)
# A turn stays with the session that began it, so a new one must have time to finish.
_RENEW_BEFORE = timedelta(hours=2)


class FormFile(NamedTuple):
    """A body that is sent as multipart/form-data."""

    name: str
    data: bytes


class Connection:
    """Makes requests in an API key's session, which it opens, and reopens, as need be."""

    def __init__(self, url: str, api_key: str, inbox: str | None, retries: int) -> None:
        url, api_key = (url or "").strip(), (api_key or "").strip()
        if not url.lower().startswith(("http://", "https://")):
            raise BadInput("invalid_url", f"url must look like https://example.com/masheev/, not {url!r}.")
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise BadInput("bad_credentials", "api_key must be a key from `manage.py masheev_key`.")
        self._http = httpx2.Client(base_url=f"{url.rstrip('/')}/api/", timeout=_TIMEOUT)
        self._api_key, self._inbox, self._retries = api_key, inbox, retries
        self._session: OpenedSession | None = None
        self._session_lock = threading.Lock()

    def close(self) -> None:
        self._http.close()

    def session(self, *, instead_of: OpenedSession | None = None) -> OpenedSession:
        """Gives a session with time left for a whole turn."""
        with self._session_lock:
            session = self._session
            if not session or session is instead_of or session.expires_at - datetime.now(UTC) < _RENEW_BEFORE:
                body = {"inboxId": self._inbox} if self._inbox else {}
                session = OpenedSession.model_validate(
                    self._send_with_retries("POST", "sessions/", self._api_key, body)
                )
                self._session = session
            return session

    def request(
        self, method: str, path: str, body: Any = None, session: OpenedSession | None = None
    ) -> tuple[Any, OpenedSession]:
        """Calls `api/PATH`, and returns the answer with its session: a new one, if `session` had ended."""
        session = session or self.session()
        try:
            return self._send_with_retries(method, path, session.token, body), session
        except MasheevError as error:
            if error.code != "session_ended":
                raise
        session = self.session(instead_of=session)
        return self._send_with_retries(method, path, session.token, body), session

    def _send_with_retries(self, method: str, path: str, token: str, body: Any) -> Any:
        """Repeats a request after a temporary failure. The server recognises what it has had before."""
        failures = 0
        while True:
            try:
                return self._send(method, path, token, body)
            except MasheevError as error:
                pause = error.retry_after or min(0.5 * 2**failures, 15) * random.uniform(0.75, 1)
                is_temporary = error.status in _TEMPORARY_STATUSES and pause <= _LONGEST_PAUSE_SECONDS
                if not is_temporary or failures >= self._retries:
                    raise
            failures += 1
            time.sleep(pause)

    def _send(self, method: str, path: str, token: str, body: Any) -> Any:
        sent: dict[str, Any] = (
            {"files": {"file": tuple(body)}} if isinstance(body, FormFile) else {"json": body}
        )
        request = self._http.build_request(method, path, **sent, headers={"Authorization": f"Bearer {token}"})
        try:
            response = self._http.send(request)
        except httpx2.RequestError as error:
            problem = Problem(code="network", message=f"{request.url} gave no answer: {error!r}")
            raise _as_error(problem, 0) from error
        try:
            if response.is_success and "Content-Disposition" in response.headers:
                return response.content
            if response.is_success:
                return None if response.status_code == 204 else response.json()
            problem = Problem.model_validate_json(response.content)
        except ValueError:
            moved = f", to {response.headers['Location']}" if response.has_redirect_location else ""
            problem = Problem(
                code="http",
                message=f"{request.url} gave an unexpected {response.status_code}{moved}. "
                "Is the site up, and is url where it includes masheev_django.urls?",
            )
        raise _as_error(problem, response.status_code)


def pause_before_poll(number: int) -> None:
    """Backs off while a turn is running, since a busy server answers at once instead of waiting."""
    time.sleep(min(0.05 * number**2, 1) * random.uniform(0.75, 1))


def _as_error(problem: Problem, status: int) -> MasheevError:
    error = MasheevError(problem.code, problem.message, retry_after=problem.retry_after)
    error.status = status
    return error
