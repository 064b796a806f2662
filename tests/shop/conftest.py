import json
import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.site_server import ROOT, sqlite_at
from tests.support.visitor import Visitor

ADD_TO_CART = json.loads((ROOT / "example_project/shop/static/shop/add_to_cart.json").read_text())


class Shop:
    """The example project on Daphne, with its own settings and seed data but the scripted model."""

    def __init__(self, make_server, folder):
        self.path = folder / "shop.sqlite3"
        self.server = make_server(
            base="example_project.config.settings",
            DATABASES=sqlite_at(self.path),
            PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        )
        self.url = self.server.url
        self.server.manage("migrate")
        self.server.manage("seed")
        self.seeded = sqlite3.connect(":memory:")
        with self.database() as live:
            live.backup(self.seeded)

    def database(self):
        return closing(sqlite3.connect(self.path))

    def reset(self):
        with self.database() as live:
            self.seeded.backup(live)

    def refunds(self):
        with self.database() as live:
            return live.execute("SELECT order_id, amount FROM shop_refund ORDER BY id").fetchall()

    def visitor(self, username=None):
        visitor = Visitor(self.url)
        if username:
            self.submit(visitor, "/login/", username=username, password="demo")
        return visitor.open(tools=[ADD_TO_CART])

    def submit(self, visitor, path, **fields):
        page = visitor.http.get(f"{self.url}/login/", timeout=30).text
        token = re.search(r'name="csrf-token" content="(\w+)"', page)[1]
        response = visitor.http.post(self.url + path, fields, headers={"X-CSRFToken": token}, timeout=30)
        response.raise_for_status()
        return response


@pytest.fixture(scope="session")
def seeded_shop(make_server, tmp_path_factory):
    return Shop(make_server, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def running_shop(seeded_shop):
    with seeded_shop.server:
        yield seeded_shop


@pytest.fixture
def shop(running_shop, model, watch):
    watch(running_shop.server)
    yield running_shop
    running_shop.reset()
