from django.core.asgi import get_asgi_application

from masheev_django.asgi import with_masheev

application = with_masheev(get_asgi_application())
