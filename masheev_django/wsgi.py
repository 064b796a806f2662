"""For WSGI servers, where a process otherwise takes up unfinished turns only from its first request on."""


def start_serving() -> None:
    """Call it once Django is set up and after any fork, such as in gunicorn's `post_worker_init`."""
    from . import engine  # a server's configuration may import this module before Django is set up

    engine.start_on_own_thread()
