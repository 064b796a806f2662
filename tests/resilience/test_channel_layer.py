"""Two processes, with a channel layer that works, fails or is missing."""

import signal
import time
from contextlib import suppress

import pytest

from masheev_django.checks import check_install
from tests.support import call, wait_until
from tests.support.site_server import merged

from .scenes import stop_from_elsewhere, through

NO_POLLING = {"ASGI_APPLICATION": "tests.resilience.app.channel_layer_only.application"}


def hears_a_turn(socket, speaker, timeout=30):
    turn = speaker.say("Hello.")
    return socket.until("turn", turnId=turn["turnId"], timeout=timeout)["status"] == "done"


def doorbell_works(socket, speaker):
    """Processes join the group a moment after they, or Redis, start."""
    with suppress(TimeoutError):
        return hears_a_turn(socket, speaker, timeout=1)
    return False


def test_a_turn_can_be_followed_and_stopped_elsewhere_whatever_state_redis_is_in(serve_two, model, redis):
    a, b = serve_two(CHANNEL_LAYERS=redis.channel_layers)

    model.script(call("odd_keys"))
    (speaker := a.visitor()).say("Hello.")
    assert all(part in model.results[0] for part in ("nothing", '"7"'))
    with through(b, speaker).socket() as socket:
        socket.until("action:done", state="succeeded")

    stop_from_elsewhere(a, b, model)
    redis.send_signal(signal.SIGSTOP)
    stop_from_elsewhere(a, b, model)
    redis.kill()
    stop_from_elsewhere(a, b, model)
    assert "Traceback" not in a.log + b.log


@pytest.mark.parametrize("backend", ["core.RedisChannelLayer", "pubsub.RedisPubSubChannelLayer"])
def test_the_doorbell_rings_again_after_redis_restarts(serve_two, redis, backend):
    layers = merged(redis.channel_layers, {"default": {"BACKEND": f"channels_redis.{backend}"}})
    a, b = serve_two(CHANNEL_LAYERS=layers, **NO_POLLING)
    (speaker := a.visitor()).say("Hello.")

    with through(b, speaker).socket() as socket:
        wait_until(lambda: doorbell_works(socket, speaker))
        redis.restart()
        wait_until(lambda: doorbell_works(socket, speaker))


def test_an_idle_socket_outlives_the_layers_timeouts(serve_two, redis):
    """redis-py's own read timeout is 5 seconds, and group membership here lasts 2."""
    config = {"CONFIG": {"hosts": [redis.url], "group_expiry": 2}}
    a, b = serve_two(CHANNEL_LAYERS=merged(redis.channel_layers, {"default": config}), **NO_POLLING)
    (speaker := a.visitor()).say("Hello.")

    with through(b, speaker).socket() as socket:
        time.sleep(15)
        assert hears_a_turn(socket, speaker)


@pytest.mark.parametrize(
    ("options", "is_flagged"),
    [
        ({}, True),
        ({"socket_timeout": 5}, True),
        ({"socket_timeout": 15}, False),
        ({"socket_timeout": None}, False),
    ],
)
def test_a_check_flags_a_timeout_that_is_too_short_for_blocking_reads(settings, options, is_flagged):
    hosts = [{"address": "redis://127.0.0.1:9/0", **options}]
    layer = {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": hosts}}
    settings.CHANNEL_LAYERS = {"default": layer}
    assert ("masheev.W005" in [problem.id for problem in check_install()]) == is_flagged
