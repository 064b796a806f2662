from datetime import UTC, datetime

import pytest
import time_machine

from masheev_django.engine import read_office_hours
from masheev_django.models import Conversation, Inbox
from masheev_django.testing import call, scripted_model
from tests.admin.pages import submit, url
from tests.api.client import Caller, ok

WEEK = "; ".join(f"{day} 09:00-17:00" for day in ("Mon", "Tue", "Wed", "Thu", "Fri"))


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        *[
            (typed, WEEK)
            for typed in (
                "Mon-Fri 9-17",
                "mon - fri: 9-5",
                "Monday to Friday, 9am – 5pm",
                "Monday through Friday from 9 a.m. until 5 p.m.",
                "Weekdays 9:00 AM-5:00 PM.",
                "M-F 0900-1700",
                "9-5pm Mon–Fri",
                "9a-5p on weekdays",
                "Mo.-Fr. 9.00 bis 17.00 Uhr",
                "du lundi au vendredi de 9h à 17h00",
                "Lunes a viernes de 9 a 17",
                "الاثنين إلى الجمعة ٩-١٧",
                "Mon, Tues, Wed/Thurs & Fri 09:00-17:00\r\n",
            )
        ],
        ("Mon 9-12, 1-5:30, Sat 10-2", "Mon 09:00-12:00, 13:00-17:30; Sat 10:00-14:00"),
        ("Mon 9-noon and 1-5pm\nMon 8pm-midnight", "Mon 09:00-12:00, 13:00-17:00, 20:00-24:00"),
        ("Sun-Mon 8-8; Sun 10-12", "Mon 08:00-20:00; Sun 10:00-12:00"),
        ("Fri 22-6, Sat 9pm-2, Sun 12-4", "Fri 22:00-06:00; Sat 21:00-02:00; Sun 12:00-16:00"),
        ("Sat 18:00-2:00, Sun 6pm-11", "Sat 18:00-02:00; Sun 18:00-23:00"),
        ("weekends all day\nSunday - closed", "Sat 00:00-24:00; Sun closed"),
        ("Mon 9h-24h\nClosed on Sundays", "Mon 09:00-24:00; Sun closed"),
        (
            "Mon 9-17\n2030-12-25 to 2030-12-26 closed",
            "Mon 09:00-17:00; 2030-12-25 closed; 2030-12-26 closed",
        ),
    ],
)
def test_hours_are_read_as_people_type_them(typed, read):
    assert str(read_office_hours(typed)) == read == str(read_office_hours(read))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("9-17", "hours have no days"),
        ("Mon-Fri", "days have no hours"),
        ("Mon-Fri 9", "“9” is not a day, or a time with its start and end"),
        ("Mon-Fry 9-17", "“fry” is not a day"),
        ("Mon 9-17 CET", "time zone goes in its own field"),
        ("T 9-17", "more than one day"),
        ("Mon 9-25", "“25” is not a time"),
        ("Mon 9:75-17", "“9:75” is not a time"),
        ("Mon 09:00-09:00", "at the same time"),
        ("Mon 9-17; 2030-13-01 closed", "not a date"),
        ("Mon-Fri 9-17, closed 12-13", "is for whole days"),
        ("Sat 10-14, closed Sun, Mon 9-5", "is for whole days"),
        ("Sun closed", "No day of the week has any hours"),
    ],
)
def test_an_error_names_its_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_office_hours(typed)


@pytest.mark.parametrize(
    ("hours", "now", "notice"),
    [
        ("", "2030-03-29 12:00", "We cannot say how soon."),
        ("nonsense", "2030-03-29 12:00", "We cannot say how soon."),
        ("24/7", "2030-03-29 12:00", "is available, and will answer here."),
        ("Mon-Fri 9-17", "2030-03-29 12:00", "available until Saturday, March 30, 1 a.m. (JST), and"),
        # Berlin's clocks go forward in between.
        ("Mon-Fri 9-17", "2030-03-29 16:00", "away until Monday, April 1, 4 p.m. (JST)."),
        ("Mon-Fri 9-17; 2030-04-01 closed", "2030-03-29 16:00", "away until Tuesday, April 2, 4 p.m. (JST)."),
        ("Fri 22:00-03:00", "2030-03-30 00:30", "available until 11 a.m. (JST), and"),
    ],
)
def test_the_visitor_and_the_model_are_told_when_someone_will_answer(db, hours, now, notice):
    Inbox.objects.update(handoff_allowed=True, office_hours=hours, time_zone="Europe/Berlin")
    with time_machine.travel(datetime.fromisoformat(now).replace(tzinfo=UTC)):
        visitor = Caller().open(timeZone="Asia/Tokyo")
        with scripted_model(call("ask_for_a_person"), "One moment.") as model:
            visitor.say("A person, please.")
        waiting = ok(visitor.get("waiting/"))
    assert notice in waiting["notice"] and notice in model.results[0]
    assert ("awayUntil" in waiting) == notice.startswith("away")


@pytest.mark.parametrize("addresses", [[], ["team@shop.example"]])
def test_the_model_hears_when_nobody_is_alerted(db, addresses):
    Inbox.objects.update(handoff_allowed=True, notify_emails=addresses)
    asking = call("ask_for_a_person", reason=" A leak. ", summary=["not", "text"], urgent=True)
    with scripted_model(asking, "One moment.") as model:
        Caller().open().say("A person, please.")
    assert ("Nobody was alerted" in model.results[0]) == (not addresses)
    assert Conversation.objects.values_list("handoff_reason", "handoff_summary").get() == ("A leak.", "")


def test_the_inbox_form_refuses_hours_that_it_cannot_read_and_shows_how_it_read_others(admin_client):
    address = url("inbox_change", Inbox.objects.get().pk)

    def save(**fields):
        return submit(admin_client, address, fields)

    assert "“fry” is not a day" in save(office_hours="Mon-Fry 9-5").content.decode()
    save(office_hours="Mon 9-5", time_zone="Europe/Berlin", site_url="https://Shop.example/")
    assert "read as: Mon 09:00-17:00." in admin_client.get(address).content.decode()
    assert Inbox.objects.values_list("time_zone", "site_url").get() == (
        "Europe/Berlin",
        "https://shop.example",
    )
