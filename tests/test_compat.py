"""Each test here uses the real library, and fails if the private API behind a wrapper changes."""

import ast
import asyncio
import io
import re
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import django
import httpx2
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.testing import WebsocketCommunicator
from django.contrib.auth.decorators import user_passes_test
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.auth.models import Group, User
from django.contrib.sessions.backends.cache import SessionStore
from django.contrib.sessions.middleware import SessionMiddleware
from django.core.cache import cache
from django.core.signals import request_finished, request_started
from django.db import connection, connections, transaction
from django.db.utils import ConnectionHandler
from django.dispatch import Signal
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.utils.functional import SimpleLazyObject
from django.views import View
from django.views.decorators.cache import cache_page
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_POST
from rest_framework.request import Request
from websockets.sync.client import connect

from masheev_django import compat
from tests.tools.store import ninja_api

PACKAGE = Path(compat.__file__).parent


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_importing_it_loads_neither_models_nor_daphne():
    script = """
import sys
from masheev_django import compat
print(compat.daphne_reactor(), compat.is_served_by_daphne())
print(*{"daphne", "twisted", "channels", "masheev_django.models"} & set(sys.modules))
"""
    assert python(script) == ["None", "False"]


async def test_async_to_sync_can_be_kept_off_the_calling_loop():
    async def current_loop():
        return asyncio.get_running_loop()

    def job():
        before = async_to_sync(current_loop)()
        compat.forget_calling_loop()
        return before, async_to_sync(current_loop)()

    before, after = await sync_to_async(job, thread_sensitive=False)()
    assert before is asyncio.get_running_loop() is not after


def test_a_tasks_sync_work_goes_to_the_executor_that_it_chose():
    async def work(executor):
        compat.send_sync_work_to(executor)
        return await sync_to_async(lambda: threading.current_thread().name)()

    with ThreadPoolExecutor(1, thread_name_prefix="chosen") as executor:
        assert async_to_sync(work)(executor).startswith("chosen")


def test_a_signals_receivers_are_listed_for_their_sender():
    async def waits(**kwargs): ...

    def plain(**kwargs): ...

    signal = Signal()
    signal.connect(waits)
    signal.connect(plain, sender=User)
    assert [compat.signal_receivers(signal, sender) for sender in (User, str)] == [[plain, waits], [waits]]


def test_only_a_chunked_read_is_noticed_and_only_inside_the_block(db):
    noticed = []
    with compat.noticing_chunked_reads(lambda: noticed.append("chunked")):
        list(User.objects.all())
        list(User.objects.iterator())
    list(User.objects.iterator())
    assert noticed == ["chunked"]


def test_the_databases_that_a_function_is_exempt_from_are_found():
    assert compat.non_atomic_databases(transaction.non_atomic_requests("other")(lambda: None)) == {"other"}
    assert compat.non_atomic_databases(lambda: None) == set()


def test_an_exit_function_can_still_use_a_thread_pool():
    script = """
from concurrent.futures import ThreadPoolExecutor
from masheev_django import compat
pool = ThreadPoolExecutor()
pool.submit(int).result()  # Python 3.12 can start no thread at exit
compat.register_before_thread_shutdown(lambda: pool.submit(print, "ran").result())
"""
    assert python(script) == ["ran"]


def test_a_test_run_is_recognised_only_while_it_lasts():
    script = """
from django.conf import settings
from django.test import utils
from masheev_django import compat
settings.configure()
for step in (lambda: None, utils.setup_test_environment, utils.teardown_test_environment):
    step()
    print(compat.is_under_test())
"""
    assert python(script) == ["False", "True", "False"]


def test_a_test_cases_transaction_is_recognised(db):
    assert compat.in_test_case_transaction(connection)


def test_an_ordinary_transaction_is_not_a_test_cases(transactional_db):
    with transaction.atomic():
        assert not compat.in_test_case_transaction(connection)


def test_an_immediate_transaction_locks_sqlite_before_it_writes(tmp_path, django_db_blocker, monkeypatch):
    file = tmp_path / "locked.sqlite3"
    database = ConnectionHandler({"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": file}})[
        "default"
    ]
    monkeypatch.setattr(transaction, "get_connection", lambda using=None: database)
    with django_db_blocker.unblock(), closing(database), closing(sqlite3.connect(file, timeout=0)) as other:
        with (
            compat.immediate_transactions(database),
            transaction.atomic(),
            pytest.raises(sqlite3.OperationalError, match="locked"),
        ):
            other.execute("BEGIN IMMEDIATE")
        with transaction.atomic():
            assert other.execute("BEGIN IMMEDIATE").connection.in_transaction


def test_a_lasting_wrapper_sees_each_statement_once_but_none_of_an_unwrapped_cursors(db, monkeypatch):
    seen = []

    class Wrapper:
        def __call__(self, execute, sql, *rest):
            seen.append(sql)
            return execute(sql, *rest)

    monkeypatch.setattr(connections["default"], "execute_wrappers", [])
    with connection.execute_wrapper(lambda execute, *statement: execute(*statement)):
        compat.wrap_every_statement(connection, Wrapper)
        compat.wrap_every_statement(connection, Wrapper)

    assert connection.cursor().execute("SELECT 1").fetchone() == (1,)
    assert compat.unwrapped_cursor(connection).execute("SELECT %s", [2]).fetchone() == (2,)
    assert seen == ["SELECT 1"]


def test_a_compiled_queryset_gives_what_the_orm_gives(user):
    users = User.objects.filter(pk=user.pk).values_list("username", "is_staff", "date_joined")
    sql, parameters, converters = compat.compile_queryset(users, "default")
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        row = list(cursor.fetchone())
    for index, convert, column in converters:
        row[index] = convert(row[index], column, connection)
    assert [tuple(row)] == list(users)


def test_a_session_that_forgets_its_values_reads_the_stored_ones():
    session = SessionStore()
    session["step"] = 1
    session.save()
    other = SessionStore(session.session_key)
    other["step"] = 2
    other.save()
    assert session["step"] == 1
    compat.forget_session_values(session)
    assert session["step"] == 2


@pytest.mark.parametrize("signs_in", [False, True])
def test_a_session_is_left_unsaved_unless_its_key_changed(db, rf, signs_in):
    def view(request):
        request.session["step"] = 2
        if signs_in:
            request.session.cycle_key()
        compat.leave_session_unsaved(request)
        return HttpResponse()

    middleware = SessionMiddleware(view)
    stored = middleware.SessionStore()
    stored.create()
    request = rf.get("/", headers={"Cookie": f"sessionid={stored.session_key}"})
    assert bool(middleware(request).cookies) == signs_in
    assert ("step" in middleware.SessionStore(request.session.session_key)) == signs_in


@pytest.mark.parametrize("asgi", [False, True])
def test_a_request_is_rerouted_as_it_starts(db, settings, client, async_client, asgi):
    def reroute(**started):
        assert compat.starting_request(started) == ("GET", "/no/such/page/")
        compat.reroute_starting_request(started, "/found/")

    settings.ROOT_URLCONF = __name__
    request_started.connect(reroute)
    try:
        response = (async_to_sync(async_client.get) if asgi else client.get)("/no/such/page/")
    finally:
        request_started.disconnect(reroute)
    assert response.text == "original"


def test_a_lazy_object_is_unwrapped_and_a_plain_one_is_kept():
    user = User(username="ada")
    lazy = SimpleLazyObject(lambda: user)
    assert lazy.username == "ada"
    assert compat.unwrap_lazy(lazy) is compat.unwrap_lazy(user) is user


@pytest.mark.skipif(django.VERSION < (6, 0), reason="Django's CSP middleware came in 6.0")
def test_the_nonce_is_the_one_in_djangos_header(rf, settings):
    from django.middleware.csp import ContentSecurityPolicyMiddleware
    from django.utils.csp import CSP

    settings.SECURE_CSP = {"script-src": [CSP.NONCE]}
    view = ContentSecurityPolicyMiddleware(
        lambda request: HttpResponse(str(compat.django_csp_nonce(request)))
    )
    response = view(rf.get("/"))
    assert response["Content-Security-Policy"] == f"script-src 'nonce-{response.text}'"


def test_a_drf_request_gives_up_djangos(rf):
    request = rf.get("/")
    assert compat.django_request(Request(request)) is request


def test_the_authentication_middleware_finds_a_preset_user(rf):
    request, user = rf.get("/"), User(username="ada")
    request.session = SessionStore()
    compat.preset_user(request, user)
    AuthenticationMiddleware(lambda request: HttpResponse())(request)
    assert request.user.username == async_to_sync(request.auser)().username == "ada"


def test_an_exempt_request_passes_the_csrf_check(rf):
    view, exempt = csrf_protect(lambda request: HttpResponse()), rf.post("/")
    compat.exempt_from_csrf(exempt)
    assert [view(request).status_code for request in (rf.post("/"), exempt)] == [403, 200]


def test_the_response_to_an_uncached_request_is_not_kept():
    class Uncached(compat.UncachedRequestMixin, HttpRequest):
        pass

    def get(request):
        request.method, request.path, request.META["HTTP_HOST"] = "GET", "/", "testserver"
        return view(request).text

    cache.clear()
    pages = iter("abc")
    view = cache_page(60)(lambda request: HttpResponse(next(pages)))
    assert [get(Uncached()), get(HttpRequest()), get(HttpRequest())] == ["a", "b", "b"]


def test_closing_a_response_closes_its_file_and_does_not_end_the_request():
    file, finished = io.BytesIO(b"text"), []

    def note(**kwargs):
        finished.append(kwargs)

    request_finished.connect(note)
    compat.close_response(FileResponse(file))
    request_finished.disconnect(note)
    assert (file.closed, finished) == (True, [])


urlpatterns = [path("<name>/", lambda request, name: HttpResponse("original"))]


def test_a_handler_runs_the_middleware_and_lets_the_view_be_replaced_or_refused(rf, settings):
    def before_view(request, match):
        if match.kwargs["name"] == "refused":
            raise Http404
        match.func = lambda request, name: HttpResponse("replaced")

    settings.ROOT_URLCONF = __name__
    settings.MIDDLEWARE = ["django.middleware.clickjacking.XFrameOptionsMiddleware"]
    handle = compat.build_request_handler(before_view)
    response = handle(rf.get("/page/"))
    assert (response.text, response["X-Frame-Options"]) == ("replaced", "DENY")
    assert handle(rf.get("/refused/")).status_code == 404


@pytest.mark.parametrize(("mixins", "tidies"), [((), True), ((compat.DirectDispatchMixin,), False)])
async def test_direct_dispatch_reaches_handlers_without_tidying_connections(mixins, tidies, monkeypatch):
    class Echo(*mixins, AsyncWebsocketConsumer):
        channel_layer_alias = ""

        async def receive(self, text_data):
            await self.send(text_data)

    async def tidy():
        tidied.append(True)

    tidied = []
    monkeypatch.setattr("channels.consumer.aclose_old_connections", tidy)
    client = WebsocketCommunicator(Echo.as_asgi(), "/")
    await client.connect()
    await client.send_to("hello")
    assert (await client.receive_from(), bool(tidied)) == ("hello", tidies)
    await client.disconnect()


DAPHNE_APP = """
import logging
from django.conf import settings
settings.configure()
from masheev_django import compat
from masheev_django.realtime.flow import Outgoing

class Producer(list):
    def pauseProducing(self): self.append("paused")
    def resumeProducing(self): pass
    stopProducing = resumeProducing

async def application(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    if scope["path"] == "/wrapped":
        said = []
        logging.getLogger("masheev.api").addFilter(lambda record: said.append(record.getMessage()))
        Outgoing(send).close()
        said.append("Wrapped:")
        for _ in range(2):
            Outgoing(lambda message: send(message))
    else:
        socket, said = compat.DaphneSocket.find(send), Producer()
        socket.register_producer(said)
        with socket.without_size_cap():
            await send({"type": "websocket.send", "text": "x" * 3_000_000})
        socket.unregister_producer(said)
    await send({"type": "websocket.send", "text": " ".join(said)})
    await receive()
"""


@pytest.fixture(scope="module")
def daphne(tmp_path_factory):
    """The address of a real Daphne that serves `DAPHNE_APP`."""
    folder = tmp_path_factory.mktemp("daphne")
    (folder / "probe.py").write_text(DAPHNE_APP)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        command = [sys.executable, "-m", "daphne", "--fd", str(listener.fileno()), "probe:application"]
        with subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()]) as process:
            yield f"ws://127.0.0.1:{listener.getsockname()[1]}"
            process.kill()


def test_daphne_sends_past_its_size_cap_and_pauses_our_producer(daphne):
    with connect(f"{daphne}/", max_size=None, open_timeout=60, proxy=None) as client:
        assert len(client.recv(30)) == 3_000_000
        assert client.recv(30).startswith("paused")


def test_a_daphne_socket_that_cannot_be_found_is_logged_once(daphne):
    with connect(f"{daphne}/wrapped", open_timeout=60, proxy=None) as client:
        said = client.recv(30)
    assert said.startswith("Wrapped: Daphne")
    assert said.count("stops reading") == 1


DOCUMENTED = {
    *("_meta", "_state", "_default_manager", "_base_manager", "_db"),  # by Django
    *("_asdict", "_fields", "_make", "_replace"),  # by Python, for named tuples
}


def private_names(source):
    """The underscore names that a module defines, uses on itself, and reaches for in other objects."""
    defined, own, reached = set(), set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                defined.add(name)
            case ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                (defined if isinstance(node.ctx, ast.Store) else own).add(name)
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                reached.add(name)
            case ast.ImportFrom(level=0, module=module, names=aliases):
                reached.update([*module.split("."), *(alias.name for alias in aliases)])
            case ast.Call(
                func=ast.Name(id="getattr" | "hasattr" | "setattr"), args=[_, ast.Constant(name), *_]
            ):
                reached.add(name)
            case ast.Subscript(ast.Call(ast.Name("vars")) | ast.Attribute(_, "__dict__"), ast.Constant(name)):
                reached.add(name)
            case ast.Call(ast.Attribute(ast.Call(ast.Name("vars"))), [ast.Constant(name), *_]):
                reached.add(name)
    return [
        {name for name in names if re.match("_(?!_|masheev|$)", name)} for names in (defined, own, reached)
    ]


def test_the_tests_and_methods_of_djangos_view_decorators_are_found():
    def is_ada(user):
        return user.username == "ada"

    class Guarded(View):
        @method_decorator([require_POST, user_passes_test(is_ada)])
        def post(self, request):
            pass

    for view in (require_POST(user_passes_test(is_ada)(lambda request: None)), Guarded.post):
        assert (compat.user_tests(view), compat.allowed_methods(view)) == ([is_ada], ["POST"])
    assert (compat.user_tests(is_ada), compat.allowed_methods(is_ada)) == ([], None)


def test_ninjas_operations_and_their_parameters_are_found():
    read, change = (resolver.callback for resolver in ninja_api.urlpatterns[0].url_patterns[-3:-1])
    assert compat.ninja_operations(read) is compat.ninja_operations(change)
    assert [each.methods for each in compat.ninja_operations(read)] == [["GET"], ["PATCH"]]
    assert compat.ninja_parameter_models(compat.ninja_operations(read)[1]).keys() == {"path", "query", "body"}
    assert compat.ninja_operations(lambda request: None) == []


def foreign_private_names(sources):
    """By module, the underscore names that `compat` wraps, or that the module takes from another library."""
    found = {module: private_names(source) for module, source in sources.items()}
    ours = set().union(*(defined for defined, _, _ in found.values()))
    wrapped = private_names((PACKAGE / "compat.py").read_text())[2] | {"_cache_update_cache"}
    foreign = {
        module: ((reached - defined) | (own - ours) | (defined & wrapped - {"_request"})) - DOCUMENTED
        for module, (defined, own, reached) in found.items()
    }
    return {module: names for module, names in foreign.items() if names}


def test_no_other_module_touches_a_librarys_private_names():
    files = [
        file for file in PACKAGE.rglob("*.py") if file.stem != "compat" and "migrations" not in file.parts
    ]
    assert foreign_private_names({str(file): file.read_text() for file in files}) == {}


@pytest.mark.parametrize(
    "line",
    [
        "request._secret",
        "request._secret = 1",
        "self._secret",
        "self._cached_user = user",
        "getattr(request, '_secret', None)",
        "vars(request)['_secret']",
        "vars(request).pop('_secret')",
        "from django.utils import _secret",
        "Q(_secret=1)",
    ],
)
def test_each_way_to_reach_a_private_name_is_noticed(line):
    assert foreign_private_names({"module": line})


def test_an_iterator_on_sqlite_can_be_made_to_leave_no_cursor_open(transactional_db):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL's readers stop no writer")
    Group.objects.bulk_create(Group(name=str(number)) for number in range(5))
    with compat.whole_sqlite_reads(), closing(sqlite3.connect(connection.settings_dict["NAME"], 0)) as other:
        next(rows := Group.objects.iterator(chunk_size=1))
        other.execute("BEGIN EXCLUSIVE")
        assert len(list(rows)) == 4


def test_daphne_leaves_an_uploads_form_to_django(server):
    """Twisted would answer a form that has no parts itself, with an empty 400."""
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    answer = httpx2.post(f"{server.url}/masheev/api/attachments/", content=b"--x--\r\n", headers=headers)
    assert answer.json()["code"] == "no_token"
