"""Wraps every private or undocumented API that this package uses, so that an upgrade can break only this.

Each wrapper has a test in `tests/test_compat.py`. Importing this loads neither models nor Daphne.
"""

import inspect
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from asgiref.sync import AsyncToSync, SyncToAsync, ThreadSensitiveContext
from django.conf import settings
from django.core.handlers.base import BaseHandler
from django.db import connections
from django.http import HttpRequest, HttpResponseBase
from django.urls import ResolverMatch, get_script_prefix

# Python


def register_before_thread_shutdown(function: Callable[[], object]) -> None:
    """Calls a function at exit, while thread pools still take work. `atexit` runs after they close."""
    threading._register_atexit(function)  # type: ignore[attr-defined]


# asgiref


def forget_calling_loop() -> None:
    """Inside `sync_to_async`, makes `async_to_sync` start a loop of its own, and not use the caller's."""
    SyncToAsync.threadlocal.main_event_loop = SyncToAsync.threadlocal.task_context = None


def send_sync_work_to(executor: Executor) -> None:
    """Makes `sync_to_async`, and so the async ORM, use this executor in this task and its children."""
    context = ThreadSensitiveContext()
    SyncToAsync.thread_sensitive_context.set(context)
    SyncToAsync.context_to_thread_executor[context] = executor
    AsyncToSync.executors.current = None


# Django's signals


def signal_receivers(signal: Any, sender: type) -> list[Callable[..., Any]]:
    """Returns the receivers that `send` would call: the sync ones, then the async ones."""
    sync_receivers, async_receivers = signal._live_receivers(sender)
    return [*sync_receivers, *async_receivers]


# Django's test runner


def is_under_test() -> bool:
    """Tells whether Django's or pytest-django's runner has set up a test environment."""
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def in_test_case_transaction(connection: Any) -> bool:
    """Tells whether the connection is in the transaction that a `TestCase` will roll back."""
    return any(block._from_testcase for block in connection.atomic_blocks)


# Django's ORM

Converter = tuple[int, Callable[..., Any], Any]


@contextmanager
def immediate_transactions(connection: Any) -> Iterator[None]:
    """Makes SQLite transactions that start inside take the write lock at once. Other databases ignore it."""
    if connection.vendor != "sqlite":
        yield
        return
    connection.ensure_connection()  # which sets the site's own mode
    mode, connection.transaction_mode = connection.transaction_mode, "IMMEDIATE"
    try:
        yield
    finally:
        connection.transaction_mode = mode


@contextmanager
def whole_sqlite_reads() -> Iterator[None]:
    """Makes `iterator()` fetch all its rows at once on SQLite, where an open cursor stops every writer."""
    features = [each.features for each in connections.all() if each.vendor == "sqlite"]
    before = [each.can_use_chunked_reads for each in features]
    for each in features:
        each.can_use_chunked_reads = False
    try:
        yield
    finally:
        for each, value in zip(features, before, strict=True):
            each.can_use_chunked_reads = value


def wrap_every_statement(connection: Any, wrapper_class: type) -> None:
    """Gives a connection one execute wrapper of this class for good, however often it reconnects."""
    if not any(isinstance(each, wrapper_class) for each in connection.execute_wrappers):
        # First, because a `connection.execute_wrapper()` block that is open will remove the last.
        connection.execute_wrappers.insert(0, wrapper_class())


def takes_several_statements(connection: Any, cursor: Any, sql: object) -> bool:
    """Tells whether this PostgreSQL driver's cursor sends plain text, to which a statement can be added."""
    is_named = getattr(cursor, "name", None)  # as for `iterator()`
    return isinstance(sql, str) and not (is_named or connection.features.uses_server_side_binding)


def skip_to_last_result(cursor: Any) -> None:
    """After several statements, psycopg 3 is at the first one's result, and psycopg2 at the last one's."""
    while hasattr(cursor, "pgresult") and cursor.nextset():
        pass


def unwrapped_cursor(connection: Any) -> Any:
    """Returns a cursor that takes Django's placeholders, but passes no execute wrapper and is not logged."""
    return connection.create_cursor()


@contextmanager
def noticing_chunked_reads(notice: Callable[[], object]) -> Iterator[None]:
    """Calls `notice` when this thread opens a cursor that `iterator()` will go on reading from."""

    def noticed(open_cursor: Callable[[], Any]) -> Any:
        notice()
        return open_cursor()

    originals: list[tuple[Any, Any]] = [(each, each.chunked_cursor) for each in connections.all()]
    for connection, original in originals:
        connection.chunked_cursor = partial(noticed, original)
    try:
        yield
    finally:
        for connection, original in originals:
            connection.chunked_cursor = original


def non_atomic_databases(function: Callable[..., Any]) -> set[str]:
    """Returns the aliases that `transaction.non_atomic_requests` has exempted a function from."""
    return getattr(function, "_non_atomic_requests", set())


def compile_queryset(queryset: Any, alias: str) -> tuple[str, tuple[Any, ...], list[Converter]]:
    """Returns a queryset's SQL, its parameters, and the converters from database values to Python's.

    Apply each `(index, convert, column)` as `row[index] = convert(row[index], column, connection)`.
    """
    compiler = queryset.query.get_compiler(alias)
    sql, parameters = compiler.as_sql()
    by_index = compiler.get_converters([selected[0] for selected in compiler.select])
    converters = [(index, each, column) for index, (several, column) in by_index.items() for each in several]
    return sql, tuple(parameters), converters


# Django's requests, responses and sessions


def forget_session_values(session: Any) -> None:
    """Makes a Django session load its values from its store again when it is next read."""
    vars(session).pop("_session_cache", None)


def leave_session_unsaved(request: HttpRequest) -> None:
    """Keeps the session middleware from saving a request's session, unless its key has changed."""
    session, name = getattr(request, "session", None), settings.SESSION_COOKIE_NAME
    if session is not None and name in request.COOKIES and request.COOKIES[name] == session.session_key:
        # The middleware saves no empty session, and deletes its cookie only if the request had one.
        session.is_empty = lambda: True
        request.COOKIES = {key: value for key, value in request.COOKIES.items() if key != name}


def starting_request(started: dict[str, Any]) -> tuple[str, str]:
    """Returns the method and path of the request that `request_started` announces, or empty ones."""
    if scope := started.get("scope"):
        return scope.get("method", ""), scope.get("path", "")
    environ = started.get("environ") or {}
    return environ.get("REQUEST_METHOD", ""), environ.get("PATH_INFO", "")


def path_from_server(request: HttpRequest) -> str:
    """Returns a request's path as the server gave it, whatever middleware has made of `path_info`."""
    scope = getattr(request, "scope", None)
    return str(scope["path"] if scope else request.META["PATH_INFO"])


def reroute_starting_request(started: dict[str, Any], path: str) -> None:
    """Gives a starting request a `path_from_server`. Django's handlers read it only after the signal."""
    if scope := started.get("scope"):
        scope["path"] = path
    else:
        environ = started["environ"]
        # Django would work the script's name out from these and the length of the path.
        environ["SCRIPT_NAME"] = get_script_prefix().rstrip("/").encode().decode("latin-1")
        environ["PATH_INFO"] = path.encode().decode("latin-1")
        for name in ("SCRIPT_URL", "REDIRECT_URL"):
            environ.pop(name, None)


def unwrap_lazy(value: Any) -> Any:
    """Returns the object behind a lazy one that has been read, such as `request.user`."""
    return getattr(value, "_wrapped", value)


def django_csp_nonce(request: Any) -> Any:
    """Returns the lazy nonce that Django's own CSP middleware gave a request, or None."""
    return getattr(request, "_csp_nonce", None)


def django_request(drf_request: Any) -> HttpRequest:
    """Returns the Django request that a DRF request wraps."""
    request: HttpRequest = drf_request._request
    return request


def preset_user(request: Any, user: Any) -> None:
    """Makes the authentication middleware find this user. Later middleware can still replace them."""
    request._cached_user = request._acached_user = user


def exempt_from_csrf(request: Any) -> None:
    """Makes Django's and DRF's CSRF checks pass this request."""
    request._dont_enforce_csrf_checks = True


class UncachedRequestMixin:
    """Keeps the response to a request out of Django's page cache."""

    @property
    def _cache_update_cache(self) -> bool:
        return False

    @_cache_update_cache.setter
    def _cache_update_cache(self, value: bool) -> None:
        pass


class CacheSkippingRequestMixin(UncachedRequestMixin):
    """Also keeps a request from being answered out of that cache, by giving it a key that no page has."""

    def build_absolute_uri(self, location: str | None = None) -> str:
        address: str = super().build_absolute_uri(location)  # type: ignore[misc]
        is_for_a_key = sys._getframe(1).f_globals.get("__name__") == "django.utils.cache"
        return f"{address}#" if is_for_a_key else address


def close_response(response: Any) -> None:
    """Closes a response's files. `response.close()` would also close this thread's database connections."""
    for close in response._resource_closers:
        close()


def build_request_handler(
    before_view: Callable[[Any, ResolverMatch], None],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """Builds a function that sends a request through the site's middleware to its view, in this thread.

    `before_view` is called once the URL is resolved. It may raise `Http404`, or replace the match's `func`.
    """

    class Handler(BaseHandler):
        def resolve_request(self, request: HttpRequest) -> ResolverMatch:
            match: ResolverMatch = super().resolve_request(request)
            before_view(request, match)
            return match

    handler = Handler()
    handler.load_middleware()
    return handler.get_response


# Django's view decorators


def user_tests(view: Any) -> list[Callable[[Any], Any]]:
    """Lists the tests of each `user_passes_test` round a view or a method, as `login_required` has one."""
    return [test for test in _decorator_values(view, "test_func") if not inspect.iscoroutinefunction(test)]


def allowed_methods(view: Any) -> list[str] | None:
    """Returns the methods that `require_http_methods` lets through to a view, or None without one."""
    return next(_decorator_values(view, "request_method_list"), None)


def _decorator_values(view: Any, name: str) -> Iterator[Any]:
    while view is not None:
        variables = _closure(view) if _is_from(view, "django") else {}
        if name in variables:
            yield variables[name]
        for decorator in variables.get("decorators", ()):  # `method_decorator` applies them at each call
            with suppress(Exception):  # one of the site's own may need the real view
                yield from _decorator_values(decorator(lambda request: None), name)
        view = getattr(view, "__wrapped__", None)


def _is_from(function: Any, package: str) -> bool:
    """Tells where a function's code is, which `__module__` does not after `functools.wraps`."""
    return bool(getattr(function, "__globals__", {}).get("__name__", "").partition(".")[0] == package)


def _closure(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


# django-ninja


def ninja_operations(view: Any) -> list[Any]:
    """Returns the operations behind a URL's callback: the same list for each name of a path, or none."""
    view = inspect.unwrap(view)
    path_view = _closure(view).get("self") if _is_from(view, "ninja") else None
    return getattr(path_view, "operations", [])


def ninja_parameter_models(operation: Any) -> dict[str, Any]:
    """Returns an operation's pydantic models by where they read from, such as "query" or "body"."""
    return {model.__ninja_param_source__: model for model in operation.models}


def is_ninja_patch_dict(model: Any) -> bool:
    """Tells whether one of those models reads a `PatchDict`, which holds only what was sent."""
    return any(hasattr(each.annotation, "_wrapped_model") for each in model.model_fields.values())


# Channels


class DirectDispatchMixin:
    """Calls a consumer's handlers at once.

    Channels would first queue for the one thread that all sync code shares, to close old database
    connections. Use this only for a consumer that opens none on that thread.
    """

    async def dispatch(self, message: Any) -> None:
        handler: Callable[[Any], Awaitable[None]] = getattr(self, message["type"].replace(".", "_"))
        await handler(message)


# Daphne


def daphne_reactor() -> Any:
    """Returns Twisted's reactor if Daphne's server is imported, or None. It runs only if Daphne serves."""
    return sys.modules["twisted.internet.reactor"] if "daphne.server" in sys.modules else None


def is_served_by_daphne() -> bool:
    """Tells whether Daphne is serving in this process, and not merely installed as an app."""
    reactor = daphne_reactor()
    return reactor is not None and bool(reactor.running)


@cache
def stop_daphne_parsing_forms(path_end: bytes) -> None:
    """Leaves the bodies of requests to these paths for Django alone to parse.

    Twisted parses every form on the event loop, in many copies, and Daphne then ignores the result.
    """
    request_class = sys.modules["daphne.http_protocol"].WebRequest
    received = request_class.requestReceived

    def request_received(request: Any, command: bytes, path: bytes, version: bytes) -> None:
        if path.partition(b"?")[0].endswith(path_end):
            request._parsePOSTFormSubmission = False
        received(request, command, path, version)

    request_class.requestReceived = request_received


class DaphneSocket:
    """The Twisted connection behind one of Daphne's WebSockets."""

    def __init__(self, protocol: Any) -> None:
        self._protocol, self._transport = protocol, protocol.transport

    @classmethod
    def find(cls, send: Any) -> "DaphneSocket | None":
        """Finds the connection behind an ASGI `send`; None for another server's, or a wrapped one."""
        protocol = next(iter(getattr(send, "args", ())), None)  # Daphne's is a partial of its protocol
        return cls(protocol) if hasattr(protocol, "maxMessagePayloadSize") else None

    def register_producer(self, producer: Any) -> None:
        """Has Twisted call the producer's `pauseProducing`, `resumeProducing` and `stopProducing`."""
        self._transport.unregisterProducer()  # the HTTP channel from before the upgrade
        self._transport.registerProducer(producer, True)

    def unregister_producer(self, producer: Any) -> None:
        if getattr(self._transport, "producer", None) is producer:
            self._transport.unregisterProducer()

    @property
    def refused_a_large_frame(self) -> bool:
        """Tells whether Daphne closed the socket over a frame's size. Its close code does not say."""
        protocol = self._protocol
        return bool(protocol.wasMaxMessagePayloadSizeExceeded or protocol.wasMaxFramePayloadSizeExceeded)

    @contextmanager
    def without_size_cap(self) -> Iterator[None]:
        """Lifts the cap on incoming messages, which Daphne also applies to outgoing ones."""
        cap, self._protocol.maxMessagePayloadSize = self._protocol.maxMessagePayloadSize, 0
        try:
            yield
        finally:
            self._protocol.maxMessagePayloadSize = cap
