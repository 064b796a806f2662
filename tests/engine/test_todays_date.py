from datetime import UTC, date, datetime

import pytest

from masheev_django import Chat, tool
from masheev_django.testing import scripted_model
from masheev_django.tools import registry


@pytest.mark.parametrize(("hint", "told"), [(date, True), (datetime | None, True), (str, False)])
def test_the_model_is_told_the_local_date_when_a_tool_takes_one(db, settings, time_machine, hint, told):
    settings.TIME_ZONE = "Pacific/Auckland"
    time_machine.move_to(datetime(2030, 6, 1, 20, tzinfo=UTC))
    with registry.isolated(empty=True), scripted_model("Booked.") as model:

        @tool(public=True)
        def book(when: hint) -> None:
            """Book a table."""

        Chat().send("Book a table for tomorrow")
    assert ("today is Sunday 2030-06-02" in model.requests[0].instructions) == told
