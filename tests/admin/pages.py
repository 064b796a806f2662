"""Reads and submits admin pages as a browser would."""

import re
from html.parser import HTMLParser

from django.contrib.admin.models import LogEntry
from django.urls import reverse


def url(name, *args, site="admin"):
    return reverse(f"{site}:masheev_{name}", args=args)


class Page(HTMLParser):
    def __init__(self, response):
        assert response.status_code == 200, response
        super().__init__()
        self.tags, self.fields, self._words, self._within = [], {}, [], None
        self.feed(response.content.decode())
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append((tag, attrs))
        self._words.append(" " if tag in ("td", "th", "dd", "dt", "li") else "")
        name, kind = attrs.get("name"), attrs.get("type")
        is_unticked = kind in ("checkbox", "radio") and "checked" not in attrs
        if tag == "input" and name and kind not in ("submit", "file") and not is_unticked:
            self.fields[name] = attrs.get("value", "on" if kind == "checkbox" else "")
        elif tag in ("select", "textarea"):
            self._within = (tag, name)
        elif tag == "option" and ("selected" in attrs or self._within[1] not in self.fields):
            self.fields[self._within[1]] = attrs["value"]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._within = None

    def handle_data(self, data):
        self._words.append(data)
        if self._within and self._within[0] == "textarea":
            self.fields[self._within[1]] = re.sub(r"\r?\n", "\r\n", data.removeprefix("\n"))

    def filled(self, changes):
        """`False` unticks a box."""
        return {name: value for name, value in (self.fields | changes).items() if value is not False}


def read(client, name, *args, **query):
    return Page(client.get(url(name, *args), query)).text


def submit(client, address, changes):
    return client.post(address, Page(client.get(address)).filled(changes))


def save_inbox(client, inbox, changes):
    response = submit(client, url("inbox_change", inbox.pk), changes)
    assert response.status_code == 302, response.context["errors"]
    inbox.refresh_from_db()


def listed(client, model, **query):
    return list(client.get(url(f"{model}_changelist"), query).context["cl"].result_list)


def log():
    return [entry.get_change_message() for entry in LogEntry.objects.order_by("pk")]
