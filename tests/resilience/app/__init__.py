"""More tools for the test site, and its Celery app, made as Celery's Django guide says."""

from celery import Celery

celery = Celery("tests")
celery.config_from_object("django.conf:settings", namespace="CELERY")
celery.autodiscover_tasks()
