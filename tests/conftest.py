"""Fixtures for every test. Most need only `db`; the rest start real servers and a real browser."""

import signal
from contextlib import ExitStack, suppress

import pytest
from django.conf import settings as django_settings
from django.db import OperationalError
from django.db.backends.base.operations import BaseDatabaseOperations
from django.utils import translation
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium
from tests.support.model_server import ModelServer
from tests.support.services import PostgreSQL, Redis
from tests.support.site_server import SiteServer, merged
from tests.support.waiting import PATIENCE


def pytest_configure(config):
    config.addinivalue_line("markers", "browser: drives Chromium; set on tests that use its fixtures")
    signal.signal(signal.SIGTERM, interrupt_once)
    # A run in the background ignores SIGINT, which its servers would inherit, and some are stopped by it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def interrupt_once(*args):
    """Lets fixtures stop their servers when the run is terminated."""
    signal.signal(signal.SIGTERM, lambda *args: None)
    raise KeyboardInterrupt


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
    yield
    # Playwright keeps an event loop running in this thread, so it comes after every async test.
    items.sort(key=lambda item: ("browser" in item.fixturenames, "server" in item.fixturenames))


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory):
    """Gives each pytest process a database of its own, which its servers can open too."""
    database = django_settings.DATABASES["default"]
    with ExitStack() as stack:
        if database["ENGINE"].endswith("postgresql"):
            database.update(stack.enter_context(PostgreSQL()).database)
        else:
            database["TEST"]["NAME"] = str(tmp_path_factory.mktemp("database") / "db.sqlite3")
        yield


@pytest.fixture(scope="session")
def django_db_keepdb():
    """It goes with its directory. Dropping it first would fail on the connections that servers keep open."""
    return True


@pytest.fixture
def configure(settings):
    """Merges keys into `MASHEEV` in this process: `configure(LIMITS={"MESSAGE_CHARS": 5})`."""

    def configure(**changes):
        settings.MASHEEV = merged(settings.MASHEEV, changes)

    return configure


@pytest.fixture
def user(django_user_model):
    return django_user_model.objects.create_user("customer", password="password")


@pytest.fixture
def other_user(django_user_model):
    return django_user_model.objects.create_user("other", password="password")


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(model_server, configure):
    """The scripted model, for this process and its servers. An invalid history fails the test."""
    model_server.reset()
    configure(MODELS={"default": model_server.settings})
    yield model_server
    faults = model_server.faults
    model_server.reset()
    assert not faults


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def make_server(django_db_setup, model_server, tmp_path_factory):
    """Prepares a `SiteServer` on the test database and the scripted model, without starting it."""

    def make_server(**options):
        database = django_settings.DATABASES["default"]
        defaults = {
            "DATABASES": {
                "default": {key: database[key] for key in ("ENGINE", "NAME", "USER", "HOST", "PORT")}
            },
            "MASHEEV": {"MODELS": {"default": model_server.settings}},
        }
        return SiteServer(tmp_path_factory.mktemp("server"), **merged(defaults, options))

    return make_server


@pytest.fixture
def watch(request):
    """Adds what a server logs from now on to the report of a failed test."""

    def watch(server):
        start = len(server.log)
        request.addfinalizer(lambda: print(server.log[start:]))
        return server

    return watch


@pytest.fixture
def serve(make_server, model, transactional_db, watch):
    """Starts a server for this test alone: `serve(wsgi=True, MASHEEV={"LIMITS": {...}})`."""
    with ExitStack() as stack:
        yield lambda **options: watch(stack.enter_context(make_server(**options)))


@pytest.fixture(scope="session")
def _shared():
    with ExitStack() as stack:
        stack.server = None
        yield stack


@pytest.fixture(autouse=True)
def _stop_unwanted_server(request, _shared):
    """A server left running would sweep up the conversations of a test that does not expect it."""
    if "server" not in request.fixturenames:
        _shared.close()


@pytest.fixture
def server(_shared, make_server, model, transactional_db, watch):
    """Daphne with the default settings, kept running from one test to the next."""
    if not (_shared.server and _shared.server.running):
        _shared.server = _shared.enter_context(make_server())
    return watch(_shared.server)


@pytest.fixture(scope="session")
def browser():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Django mistakes Playwright's loop for async code
        expect.set_options(timeout=PATIENCE * 1000)
        yield chromium.launch(playwright)


@pytest.fixture
def page_errors():
    """Uncaught errors in any page. A test that expects some clears the list."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def new_page(browser, page_errors):
    """Opens a page with cookies and storage of its own. It takes Playwright's context options."""

    def new_page(**options):
        context = stack.enter_context(browser.new_context(**options))
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda event: page_errors.append(event.error))
        context.on("console", lambda message: print("console:", message.text))
        return context.new_page()

    with ExitStack() as stack:
        yield new_page


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(autouse=True)
def _default_language():
    """LocaleMiddleware leaves a request's language active in the test's thread."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session", autouse=True)
def _patient_flush():
    """Emptying the tables can deadlock with a turn that the shared server is still finishing."""
    flush = BaseDatabaseOperations.execute_sql_flush

    def flush_again_if_need_be(self, statements):
        for _ in range(4):
            with suppress(OperationalError):
                return flush(self, statements)
        return flush(self, statements)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", flush_again_if_need_be)
        yield
