from django.apps import AppConfig


class MasheevConfig(AppConfig):
    name = "masheev_django"
    label = "masheev"
    verbose_name = "Assistant"
    default_auto_field = "django.db.models.BigAutoField"
