"""A server that never polls, so whatever it hears of other processes came through the channel layer."""

from django.core.asgi import get_asgi_application

from masheev_django.asgi import with_masheev

application = with_masheev(get_asgi_application())

from masheev_django.engine.runtime.sweeper import Sweeper  # noqa: E402 - it needs Django set up

Sweeper.notify_listeners = lambda sweeper: None
