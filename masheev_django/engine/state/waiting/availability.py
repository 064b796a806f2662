"""Says when staff will answer, to a visitor and to the model."""

import logging
from datetime import datetime, tzinfo

from django.conf import settings
from django.utils import timezone
from django.utils.formats import date_format, time_format
from django.utils.translation import gettext as _

from ....models import Inbox
from ....tools.time_zones import find_zone
from .office_hours import Opening, read_office_hours

logger = logging.getLogger("masheev.engine")


def office_zone(inbox: Inbox) -> tzinfo:
    return find_zone(inbox.time_zone or settings.TIME_ZONE)


def next_opening(inbox: Inbox) -> Opening | None:
    """Returns the office hours that are under way or come next, if the inbox states any."""
    try:
        hours = read_office_hours(inbox.office_hours)
    except ValueError as error:  # saved by code, which no form checked
        logger.error("The office hours of the inbox %r are ignored. %s", inbox.slug, error)
        return None
    return hours.next_opening(_now(), office_zone(inbox))


def office_hours_for_model(inbox: Inbox) -> str:
    """Names no moment, so that a service's cache of the instructions is kept."""
    hours = "; ".join(filter(None, map(str.strip, inbox.office_hours.splitlines())))
    return hours and f"Staff answer in this chat at these times ({office_zone(inbox)}): {hours}"


def is_under_way(opening: Opening) -> bool:
    return opening.start <= _now()


def when_staff_answer(opening: Opening | None, zone: tzinfo) -> str:
    """Words it in the active language, and in the reader's time zone."""
    if opening is None:
        return _("Our team will answer here. We cannot say how soon.")
    if not is_under_way(opening):
        return _("Our team is away until {when}.").format(when=_moment(opening.start, zone))
    if opening.end is None:
        return _("Our team is available, and will answer here.")
    return _("Our team is available until {when}, and will answer here.").format(
        when=_moment(opening.end, zone)
    )


def _moment(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    name = local.tzname() or ""
    clock = f"{time_format(local.time())} ({'UTC' * name.startswith(('+', '-'))}{name})"
    if local.date() == _now().astimezone(zone).date():
        return clock
    return f"{date_format(local, 'l')}, {date_format(local, 'MONTH_DAY_FORMAT')}, {clock}"


def _now() -> datetime:
    return timezone.now().astimezone()  # which is naive without USE_TZ
