import socket
import subprocess
import sys

import pytest

from tests.support.site_server import ROOT


def test_the_shops_own_tests_pass(seeded_shop):
    assert "Found 0 test" not in seeded_shop.server.manage("test", "shop")


def all_rows(database):
    """A full-text index cannot be read whole, but the ordinary tables that hold it can."""
    tables = database.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'").fetchall()
    return {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables}


def test_seeding_again_changes_nothing(seeded_shop):
    with seeded_shop.database() as database:
        before = all_rows(database)
        assert "customer" in seeded_shop.server.manage("seed")
        assert all_rows(database) == before


def refusal_of_demo(*arguments):
    done = subprocess.run([sys.executable, ROOT / "scripts/demo", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


@pytest.mark.parametrize("model", ["gpt-4", "openai", "openai:", "other:name"])
def test_the_demo_says_how_to_name_a_model(model):
    assert "PROVIDER is one of openai, anthropic" in refusal_of_demo("--model", model)


def test_the_demo_notices_a_busy_port_before_it_downloads_anything():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "choose another with --port" in refusal_of_demo("--port", str(busy.getsockname()[1]))
