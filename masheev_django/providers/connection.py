"""Streamed POSTs to one model server.

This uses aiohttp and no vendor's SDK. The SDKs walk every message and tool on each request and build a model
for each chunk, which costs several times the rest of a turn.
"""

from base64 import b64encode
from collections.abc import Callable, Mapping
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from yarl import URL

from .base import ProviderError
from .failures import status_failure
from .request_body import RequestBody

_IDLE_CONNECTION_SECONDS = 30
_LONGEST_REFUSAL_BYTES = 64 * 1024
_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Connection:
    """Built on a thread, since loading certificates blocks. Follows no redirect and keeps no cookie."""

    def __init__(self, base_url: str, headers: Mapping[str, str], query: Mapping[str, str]) -> None:
        url = URL(base_url)
        self._url = url.with_user(None).update_query(query)
        self._headers = dict(headers)
        if url.user or url.password:
            pair = f"{url.user or ''}:{url.password or ''}"
            self._headers["authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        self._proxy = _proxy_for(url)
        # The system's trust store, or SSL_CERT_FILE or SSL_CERT_DIR.
        self._tls = httpx2.create_ssl_context() if url.scheme == "https" else None
        self._session: aiohttp.ClientSession | None = None

    async def post(
        self, path: str, body: RequestBody, headers: Mapping[str, str], on_chunk: Callable[[bytes], None]
    ) -> str:
        """Hands the answer to `on_chunk` as it arrives, and returns its content type."""
        url = self._url.with_path(self._url.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
        headers = {**self._headers, **headers, "content-length": str(body.size)}
        try:
            response = await self._open_session().post(
                url, data=body.content(), headers=headers, allow_redirects=False
            )
        except (*_BROKEN, ValueError) as error:
            raise ProviderError("unavailable", f"no answer: {_describe(error)}") from None
        async with response:
            if not 200 <= response.status < 300:
                raise status_failure(response.status, await _refusal(response), response.headers)
            read = response.content.readany
            while True:
                try:
                    chunk = await read()
                except _BROKEN as error:
                    raise ProviderError("unavailable", f"the stream broke: {_describe(error)}") from None
                if not chunk:
                    return response.headers.get("content-type", "")
                on_chunk(chunk)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # The engine has its own limit on calls, and its own deadline.
                connector=aiohttp.TCPConnector(
                    limit=0, keepalive_timeout=_IDLE_CONNECTION_SECONDS, ssl=self._tls or True
                ),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self._proxy,
            )
        return self._session


def _proxy_for(url: URL) -> str | None:
    """The environment's proxy. aiohttp's `trust_env` would look it up on a thread for every request."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _refusal(response: aiohttp.ClientResponse) -> str:
    body = b""
    try:
        while len(body) < _LONGEST_REFUSAL_BYTES and (chunk := await response.content.readany()):
            body += chunk
    except _BROKEN:
        pass  # the status says enough
    return body.decode(errors="replace")


def _describe(error: Exception) -> str:
    # The text of a response's error ends in its address, which may be a proxy's, with the password.
    text = f"{error.status} {error.message}" if isinstance(error, aiohttp.ClientResponseError) else error
    return f"{type(error).__name__}: {text}"
