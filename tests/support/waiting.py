import time

PATIENCE = 30  # seconds; only a failing test waits this long


def wait_until(condition, timeout=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still false after {timeout} s")
        time.sleep(0.03)
    return value
