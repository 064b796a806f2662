from tests.engine.conftest import inbox, own_tools, pass_time, staff  # noqa: F401
