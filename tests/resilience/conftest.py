from contextlib import ExitStack

import pytest

from .scenes import MORE_TOOLS, at_once


@pytest.fixture
def start(model, transactional_db, watch):
    """Starts servers side by side, and kills them after the test."""

    def start(*servers):
        for server in servers:
            stack.callback(server.kill)
        return [watch(server) for server in at_once(lambda server: server.start(), servers)]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def serve_two(start, make_server):
    return lambda **options: start(*(make_server(**MORE_TOOLS | options) for _ in range(2)))
