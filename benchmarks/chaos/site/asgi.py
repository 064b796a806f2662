from django.conf import settings
from django.core.asgi import get_asgi_application

from masheev_django.asgi import with_masheev

application = with_masheev(get_asgi_application())

if settings.CHAOS_WITHOUT:
    from . import sabotage

    getattr(sabotage, f"remove_{settings.CHAOS_WITHOUT}")()
