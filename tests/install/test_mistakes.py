"""A likely mistake tells the developer what to do, where they are looking, and tells a visitor no secret."""

import sys

import pytest
from playwright.sync_api import expect

from tests.support import call, fail, wait_until
from tests.support.visitor import Visitor
from tests.support.widget import Widget

from .project import ASGI, MAKE_ASGI, URLS, Project


@pytest.fixture
def make_project(tmp_path, model):
    def make_project(**options):
        project = Project.fresh(tmp_path, sys.executable).follow_readme(**options).use(model)
        project.command.append("--noreload")
        return project

    return make_project


def wait_for_log(project, text):
    wait_until(lambda: text in project.log)


def test_with_no_mistake_check_is_silent_and_the_terminal_chats(make_project, model):
    project = make_project()
    assert "no issues" in project.manage("check")
    project.manage("migrate")
    model.script(call("opening_hours", day="2027-01-03"), "We are closed.")
    printed = project.manage("masheev_chat", input="Do you open on Sunday?\n")
    assert "-> Closed\nassistant> We are closed." in printed


def test_without_the_urls_the_terminal_and_the_page_say_what_to_add(make_project):
    advice = 'include("masheev_django.urls")'
    with make_project(without=URLS) as project:
        wait_for_log(project, advice)
        error_page = Visitor(project.url).http.get(project.url, headers={"Accept": "text/plain"}, timeout=90)
        assert advice in error_page.text.splitlines()[1]


@pytest.fixture
def like_wagtail(tmp_path):
    """A project that has no asgi.py, and whose last URL pattern takes every path."""
    project = Project.fresh(tmp_path, sys.executable)
    project.command.append("--noreload")
    (tmp_path / "mysite/asgi.py").unlink()
    missing = "lambda request, *args: HttpResponse(status=404)"
    catch_all = rf"urlpatterns += [re_path(r'^((?:[\w-]+/)*)$', {missing})]"
    project.add(f"from django.urls import re_path\n{catch_all}", to="mysite/urls.py")
    return project


def test_the_readme_works_behind_a_catch_all_and_with_no_asgi_file(like_wagtail, model):
    project = like_wagtail.follow_readme().use(model)
    assert "no issues" in project.manage("check")
    project.manage("migrate")
    with project, Visitor(project.url).open().socket() as socket:
        socket.send("message", content="Hello")
        assert socket.until("turn")["content"] == "OK."


def test_check_reports_urls_behind_a_catch_all_and_an_asgi_file_with_only_our_lines(like_wagtail):
    project = like_wagtail.follow_readme(without=MAKE_ASGI)
    project.add("urlpatterns.append(urlpatterns.pop(0))", to="mysite/urls.py")
    printed = project.manage("check")
    assert "/masheev/api/inboxes/default/ never reaches the assistant" in printed
    assert "Make asgi.py" in printed


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("del MASHEEV", 'Add MASHEEV = {"MODELS"'),
        ("MASHEEV['MODELS']['default'] |= {'API_KEY': None, 'BASE_URL': None}", "OPENAI_API_KEY"),
    ],
)
def test_without_a_model_or_a_key_check_says_what_to_set(make_project, setting, advice):
    project = make_project()
    project.add(setting, to="mysite/settings.py")
    del project.env["OPENAI_API_KEY"]
    assert advice in project.manage("check")


def test_a_tool_with_no_hints_stops_start_up_by_name(make_project):
    project = make_project()
    project.replace("shop/assistant_tools.py", "day: date", "day")
    last_line = project.manage("check", succeeds=False).splitlines()[-1]
    assert all(words in last_line for words in ("opening_hours", "'day'", "hint"))


def test_a_wrong_key_is_explained_in_the_terminal_and_not_to_the_visitor(make_project, model, page):
    project = make_project()
    project.manage("migrate")
    model.script(fail(401))
    with project:
        page.goto(project.url)
        widget = Widget(page).open()
        widget.say("Hello")
        expect(widget.root.get_by_text("The site's log says why").first).to_be_visible()
        expect(widget.root).not_to_contain_text("provider detail")
        assert "provider detail" in project.log
        assert "API_KEY" in project.log
        assert "the-secret-key" not in project.log


def test_an_unknown_inbox_is_named_in_the_console(make_project, page):
    project = make_project()
    project.replace("shop/templates/front.html", "masheev_widget", 'masheev_widget "Help desk"')
    project.manage("migrate")
    with project, page.expect_console_message(lambda message: "no inbox 'Help desk'" in message.text):
        page.goto(project.url)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_unapplied_migrations_say_to_migrate(make_project, request, database):
    project = make_project()
    if database == "postgresql":
        server = request.getfixturevalue("postgresql")
        project.add(f"DATABASES['default'] = {server.database}", to="mysite/settings.py")
    assert "run `manage.py migrate`" in project.manage("masheev_chat", succeeds=False)
    with project:
        wait_for_log(project, "run `manage.py migrate`")
        visitor = Visitor(project.url)
        for answer in visitor.get("inboxes/default/"), visitor.post("sessions/", {"inboxId": "default"}):
            assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
            assert "masheev_" not in answer.text
        assert "Traceback" not in project.log

        project.manage("migrate")
        assert visitor.open().say("Hello")["content"] == "OK."
        assert visitor.get("inboxes/no%00such/").json()["code"] == "unknown_inbox"


def test_without_the_asgi_line_it_chats_over_http_and_says_what_to_add(make_project, page):
    project = make_project(without=ASGI)
    project.manage("migrate")
    with project:
        page.goto(project.url)
        widget = Widget(page).open()
        widget.say("Hello")
        expect(widget.answers.last).to_have_text("OK.")
        assert "application = with_masheev(application)" in project.log


def test_with_eager_celery_and_no_worker_a_background_tool_runs(make_project, model):
    project = make_project()
    app = "Celery('mysite', broker='memory://', task_always_eager=True)"
    project.add(f"from celery import Celery\napp = {app}", to="mysite/__init__.py")
    project.replace("shop/assistant_tools.py", "public=True", "public=True, background=True")
    project.manage("migrate")
    model.script(call("opening_hours", day="2027-01-03"))
    assert "[succeeded] opening_hours" in project.manage("masheev_chat", input="Sunday?\n")


@pytest.mark.venv
def test_a_missing_extra_is_named(installed, tmp_path):
    project = Project.fresh(tmp_path, installed()).follow_readme()
    extras = ["local", "pydantic-ai"]
    models = {name: {"PROVIDER": name, "MODEL": "vendor:model"} for name in extras}
    project.add(f"MASHEEV['MODELS'] |= {models}", to="mysite/settings.py")
    project.replace("shop/assistant_tools.py", "public=True", "background=True")
    printed = project.manage("check", succeeds=False)
    for extra in [*extras, "celery"]:
        assert f"masheev-django[{extra}]" in printed
