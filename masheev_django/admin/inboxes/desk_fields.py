"""The inbox form's fields for office hours and for mail to visitors."""

from functools import cache
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ... import engine
from ..shared.forms import TextField, clean_origin, textarea

_MOST_CHARS = 2000
_zones = cache(available_timezones)


class OfficeHoursField(TextField):
    def __init__(self) -> None:
        super().__init__(
            label=_("Office hours"),
            required=False,
            max_length=_MOST_CHARS,
            widget=textarea(3),
            help_text=_(
                "When staff answer, such as “Mon-Fri 9am-5pm, Sat 10-14” and “2030-12-25 closed”. "
                "Empty promises visitors no time."
            ),
        )

    def validate(self, value: str) -> None:
        try:
            engine.read_office_hours(value[:_MOST_CHARS])
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def show_reading(self, stored: str) -> None:
        """Adds how the stored hours are understood, since 9-5 can be read in two ways."""
        try:
            hours = str(engine.read_office_hours(stored))
        except ValueError:
            return
        if hours:
            self.help_text = f"{self.help_text} {gettext('They are read as: %(hours)s.') % {'hours': hours}}"


class TimeZoneField(forms.ChoiceField):
    def __init__(self) -> None:
        super().__init__(label=_("Time zone"), required=False, help_text=_("Of the office hours."))

    def offer_zones(self, stored: str) -> None:
        usual = gettext("The site's (%(zone)s)") % {"zone": settings.TIME_ZONE}
        # The signs of those under Etc/ are the reverse of what people expect.
        places = {name for name in _zones() if "/" in name and not name.startswith("Etc/")}
        self.choices = [("", usual), *((name, name) for name in sorted({*places, "UTC", stored} - {""}))]


class SiteAddressField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label=_("Site address"),
            required=False,
            max_length=200,
            help_text=_(
                "For links in mail, such as https://shop.example. Empty means the address that staff use."
            ),
        )

    def clean(self, value: object) -> str:
        text: str = super().clean(value)
        return text and clean_origin(text)
