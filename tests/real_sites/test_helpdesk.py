"""django-helpdesk, whose forms have custom fields and checklists that no form class declares."""

import pytest

from tests.support import call

from .site import press

pytestmark = [pytest.mark.venv, pytest.mark.timeout(600)]

GLUE = """
from pydantic import BaseModel

view_tool("helpdesk:view", name="show_ticket", description="Show a ticket.")
view_tool("helpdesk:edit", method="POST", name="edit_ticket", description="Edit a ticket.")
view_tool(
    "helpdesk:update", method="POST", name="comment", description="Comment on a ticket.",
    form_page="helpdesk:view", fields=["comment", "new_status"],
)

class Title(BaseModel):
    title: str

view_tool("helpdesk:edit", method="POST", name="rename", description="Rename a ticket.", params=Title)
"""
SETTINGS = """
INSTALLED_APPS += ["django.contrib.sites", "django.contrib.humanize", "rest_framework", "helpdesk"]
SITE_ID = 1
LOGIN_URL = "/login/"
HELPDESK_TEAMS_MODE_ENABLED = HELPDESK_USE_CDN = False
"""
URLS = 'urlpatterns += [path("", include("helpdesk.urls"))]'
ROWS = """
from django.contrib.auth.models import User
from django.utils import timezone
from helpdesk.models import CustomField, Queue, Ticket

agent = User.objects.create_superuser("agent", "agent@example.com", "password")
queues = [Queue.objects.create(title=title, slug=title.lower()) for title in ("Billing", "Printers")]
ticket = Ticket.objects.create(
    title="It jams", queue=queues[1], description="Tray 2.\\nEvery morning.", priority=2, assigned_to=agent,
    submitter_email="visitor@example.com",
)
for name, kind, value in (("serial", "varchar", "X-100"), ("warranty", "boolean", "True")):
    field = CustomField.objects.create(name=name, label=name.title(), data_type=kind, max_length=20)
    ticket.ticketcustomfieldvalue_set.create(field=field, value=value)
tasks = ticket.checklists.create(name="Triage").tasks
tasks.create(description="Call back", position=1, completion_date=timezone.now())
tasks.create(description="Order a roller", position=2)
"""


def test_a_ticket_is_renamed_and_commented_on_and_nothing_else_changes(site, page_errors):
    site.create(SETTINGS, URLS)
    site.install(GLUE, ROWS, ("helpdesk/base.html", "footer"))
    assert site.ask(site.browser("/front/"), call("show_ticket", ticket_id=1)).startswith("Error")
    assert not {"show_ticket", "edit_ticket"} & set(site.model.offered)
    hand, chat = sign_in(site), sign_in(site)

    def rename(title):
        hand.goto("/tickets/1/edit/")
        hand.fill("[name=title]", title)
        press(hand, "Save Changes")

    result, card = site.both_ways(lambda: rename("Jam"), chat, call("edit_ticket", ticket_id=1, title="Jam"))
    assert card == "Edit ticket: It jams. Title: “It jams” → “Jam”"
    assert result["redirected_to"] == "/tickets/1/"
    assert "Jam" in result["response"]
    site.both_ways(lambda: rename("Paper jam"), chat, call("rename", ticket_id=1, title="Paper jam"))

    def comment():
        hand.goto("/tickets/1/")
        hand.get_by_role("tab").last.click()
        hand.fill("[name=comment]", "A roller is\non its way.")
        press(hand, "Save")

    result, _ = site.both_ways(
        comment, chat, call("comment", ticket_id=1, comment="A roller is\non its way.")
    )
    assert "on its way." in result["response"]
    assert site.query("SELECT value FROM helpdesk_ticketcustomfieldvalue") == [("X-100",), ("True",)]
    assert site.query("SELECT count(completion_date) FROM helpdesk_checklisttask") == [(1,)]
    assert site.query("SELECT description FROM helpdesk_ticket") == [("Tray 2.\r\nEvery morning.",)]
    # helpdesk's own scripts throw on its ticket page.
    page_errors[:] = [error for error in page_errors if "/masheev" in error.stack]


def sign_in(site):
    page = site.browser("/login/?next=/tickets/1/")
    page.fill("[name=username]", "agent")
    page.fill("[name=password]", "password")
    with page.expect_navigation():
        page.press("[name=password]", "Enter")
    return page
