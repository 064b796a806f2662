import pytest

from tests.clients.keys import issue_key


@pytest.fixture
def key(server, user):
    return issue_key(user)
