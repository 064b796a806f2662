import pytest

from .keys import issue_key
from .node import Node
from .proxy import Proxy


@pytest.fixture
def key(server, user):
    return issue_key(user)


@pytest.fixture
def node():
    with Node() as node:
        yield node


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy
