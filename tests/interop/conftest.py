from tests.clients.conftest import key, node  # noqa: F401
