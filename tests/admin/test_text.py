"""What visitors, models and tools write stays text."""

import csv
import io

import pytest

from masheev_django.models import Approval, ToolCall
from masheev_django.testing import call, scripted_model

from .pages import Page, read, url

MARKUP = """"'></textarea></pre></title><marquee onstart=alert(1)>{{ 7|add:7 }}"""


def test_markup_stays_text_on_every_page(admin_client, inbox, talk, django_user_model):
    user = django_user_model.objects.create_user(MARKUP)
    schema = {"properties": {MARKUP: {"description": MARKUP, "enum": [MARKUP]}}}
    page_tool = {"name": "pick", "description": MARKUP, "parameters": schema}
    steps = (
        [MARKUP, call("echo", text=MARKUP), call("made_up", **{MARKUP: MARKUP})],
        call("send_note", to=MARKUP),
    )
    inbox.tools.create(name="send_note", approval="staff", description=MARKUP)
    inbox.tools.create(name=MARKUP[:64])
    chat = talk(MARKUP, *steps, user=user, tools=[page_tool], context={MARKUP: MARKUP})
    chat.approve()
    ToolCall.objects.filter(name="made_up").update(name=MARKUP[:64])
    approval, conversation = Approval.objects.get(approver="staff"), chat.conversation
    responses = [admin_client.get(url("approval_changelist"))]
    with scripted_model(MARKUP, call("echo", text=MARKUP), MARKUP):
        posts = [
            (url("approval_decide", approval.pk), {"decision": "decline", "reason": MARKUP}),
            (url("inbox_try", inbox.pk), {"content": MARKUP}),
            (url("conversation_reply", conversation.pk), {"content": MARKUP}),
            (url("conversation_visitor_erase"), {"visitor": conversation.visitor}),
            (url("apikey_add"), {"name": MARKUP, "inbox": inbox.pk, "acts_as": MARKUP}),
        ]
        responses += [admin_client.post(address, data, follow=True) for address, data in posts]
    responses += [
        admin_client.get(address, {"q": MARKUP})
        for address in [
            url("inbox_change", inbox.pk),
            url("approval_change", approval.pk),
            *(url(f"conversation_{name}", conversation.pk) for name in ("live", "history", "delete")),
            url("conversation_changelist"),
            url("conversation_visitor"),
        ]
    ]
    for response in responses:
        page = Page(response)
        assert "<marquee onstart" in page.text, response.request["PATH_INFO"]
        assert not [tag for tag, attrs in page.tags if tag == "marquee" or "onstart" in attrs]


def test_an_argument_cannot_reorder_itself_in_front_of_the_approver(admin_client, inbox, talk):
    talk("Go", call("send_note", to="ac\u202e001"))
    assert r"to ac\u202e001" in read(admin_client, "approval_change", Approval.objects.get().pk)


@pytest.mark.parametrize(
    "formula",
    ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "＝1", "a;=1", "a\n=1", "Bring:\n- a box\n- tape"],
)
def test_formulas_stay_text_in_a_spreadsheet_and_exact_in_json(admin_client, inbox, talk, formula):
    chat = talk(formula, [formula, call("-2-3"), call("echo", text=formula)], "Done.")
    request = {"visitor": chat.conversation.visitor}
    export = admin_client.post(url("conversation_visitor_export"), {**request, "format": "csv"})
    sheet = export.content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet, newline="")))
    assert [row["text"].removeprefix("'") for row in rows] == [formula, formula, "-2-3", "echo", "Done."]
    for delimiter in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(sheet, newline=""), delimiter=delimiter) for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]
    exact = admin_client.post(url("conversation_visitor_export"), request).json()
    assert exact["conversations"][0]["messages"][0]["content"] == formula
