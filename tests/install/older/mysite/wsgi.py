from wsgiref.util import shift_path_info

from django.core.wsgi import get_wsgi_application

django_application = get_wsgi_application()


def application(environ, start_response):
    shift_path_info(environ)  # as the web server that mounts it under /shop would
    return django_application(environ, start_response)
