"""A server that never polls, so whatever it hears of other processes came through the channel layer."""

from django.core.asgi import get_asgi_application

from masheev_django.asgi import with_masheev

application = with_masheev(get_asgi_application())

from masheev_django.engine.sweeper import Sweeper  # noqa: E402 - it needs Django set up

Sweeper.ring_listeners = lambda sweeper: None
