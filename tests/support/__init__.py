"""Real servers, clients and a browser for tests. The fixtures are in `tests/conftest.py`."""

from .model_server import Gate, Reply, call, calls, fail, say
from .waiting import wait_until

__all__ = ["Gate", "Reply", "call", "calls", "fail", "say", "wait_until"]
