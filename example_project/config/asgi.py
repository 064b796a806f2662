import os

from django.core.asgi import get_asgi_application

from masheev_django.asgi import with_masheev

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

application = with_masheev(get_asgi_application())
