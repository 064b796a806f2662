"""A real project with the assistant installed, where each change is made both by hand and by chat."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.install.project import TAG, Project
from tests.support.widget import Widget

_NOT_COMPARED = re.compile(r"masheev_|django_session$|thumbnail_kvstore$")  # the last is a cache
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_FRONT_PAGE = """
from django.views.generic import TemplateView
urlpatterns.insert(0, path("front/", TemplateView.as_view(template_name="front.html")))
"""
_FETCH = """async ([method, url, body]) => {
    const token = document.cookie.match(/csrftoken=([^;]*)/)[1];
    const headers = {"Content-Type": "application/json", "X-CSRFToken": token};
    return (await fetch(url, {method, headers, body: JSON.stringify(body)})).ok;
}"""


class Site(Project):
    def __init__(self, directory, python, model, new_page):
        super().__init__(directory, python)
        self.command.append("--noreload")
        self.model, self._new_page = model, new_page
        self._started = f"{datetime.now(UTC) - timedelta(minutes=1):%Y-%m-%d %H:%M:%S}"

    def create(self, settings, urls):
        """Makes a project that uses a package as that package's own instructions say."""
        self.run("-m", "django", "startproject", "mysite", ".")
        self.add(settings, to="mysite/settings.py")
        self.add(f"from django.urls import include\n{urls}", to="mysite/urls.py")

    def install(self, glue, rows, base_template=None):
        """Follows the README, declares the tools, and serves. `base_template` is a name and a block in it."""
        self.add("INSTALLED_APPS = ['shop', *INSTALLED_APPS]", to="mysite/settings.py")
        self.add(
            "PASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher']", to="mysite/settings.py"
        )
        self.add("EMAIL_BACKEND = 'django.core.mail.backends.dummy.EmailBackend'", to="mysite/settings.py")
        self.add("", to="shop/__init__.py")
        self.add(_FRONT_PAGE, to="mysite/urls.py")
        self.follow_readme().use(self.model)
        if base_template:
            name, block = base_template
            override = (
                f"{{% extends '{name}' %}}{{% block {block} %}}{{{{ block.super }}}}{TAG}{{% endblock %}}"
            )
            self.add(override, to=f"shop/templates/{name}")
        self.add(f"from masheev_django import view_tool\n{glue}", to="shop/assistant_tools.py")
        # One process, since each takes seconds to start.
        steps = "from django.core.management import call_command\ncall_command('migrate', skip_checks=False)"
        assert (
            "masheev."
            not in self.manage("shell", "--no-imports", "-c", f"{steps}\n{rows}").partition("Operations")[0]
        )
        self.start()

    def browser(self, path):
        """Opens a page in a browser of its own, which reaches nothing but this site."""
        page = self._new_page(base_url=self.url)
        page.context.route(lambda url: not url.startswith(self.url), lambda route: route.abort())
        page.goto(path)
        return page

    def ask(self, page, step, *, approve=False):
        """Has the model make a call in the page's chat. Returns its result, and any approval's card."""
        widget = Widget(page)
        if not widget.root.get_by_role("textbox", name="Message").is_visible():
            widget.open()
        answer = f"Answer {len(self.model.requests)}."
        self.model.script(step, answer)
        widget.say("Please do.")
        card = None
        if approve:
            expect(widget.button("Approve").or_(widget.answers.filter(has_text=answer))).to_be_visible()
            assert widget.button("Approve").is_visible(), self.model.results[-1]
            card = widget.approvals.last.get_attribute("aria-label")
            widget.button("Approve").click()
        expect(widget.answers.last).to_have_text(answer)
        return (self.model.results[-1], card) if approve else self.model.results[-1]

    def both_ways(self, by_hand, page, step):
        """Makes a change by hand, takes it back, and asks for it. The two must leave the same rows."""
        before = self._rows()
        by_hand()
        expected = self._comparable(self._rows())
        assert expected != self._comparable(before)
        self._restore(before)
        result, card = self.ask(page, step, approve=True)
        assert not result.startswith("Error"), result
        found = self._comparable(self._rows())
        differences = {name: (expected[name], rows) for name, rows in found.items() if rows != expected[name]}
        assert not differences, differences
        return json.loads(result), card

    def query(self, sql):
        with self._database() as database:
            return database.execute(sql).fetchall()

    def _database(self):
        return closing(sqlite3.connect(self.directory / "db.sqlite3", timeout=30))

    def _rows(self):
        names = [name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
        with self._database() as database:
            own = (name for name in names if not _NOT_COMPARED.match(name))
            tables = {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for name in own}
        tables["sqlite_sequence"] = sorted(row for row in tables["sqlite_sequence"] if row[0] in tables)
        return tables

    def _comparable(self, tables):
        """Masks the clock: a time during this test counts only as that."""
        latest = f"{datetime.now(UTC) + timedelta(minutes=1):%Y-%m-%d %H:%M:%S}"

        def masked(value):
            is_now = isinstance(value, str) and _MOMENT.match(value) and self._started < value < latest
            return "now" if is_now else value

        return {name: [tuple(map(masked, row)) for row in rows] for name, rows in tables.items()}

    def _restore(self, tables):
        changed = [
            name for name, rows in self._rows().items() if rows != tables[name] and name != "sqlite_sequence"
        ]
        counters = dict(tables["sqlite_sequence"])
        with self._database() as database, database:
            for name in changed:
                database.execute(f'DELETE FROM "{name}"')
                for row in tables[name]:
                    database.execute(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(row))})', row)
                database.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
                if name in counters:
                    database.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, counters[name]])


def press(page, name):
    """Presses a submit button, and waits for the page that it leads to."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def send_json(page, method, url, body):
    """Calls an API as a script of the page would."""
    assert page.evaluate(_FETCH, [method, url, body])
