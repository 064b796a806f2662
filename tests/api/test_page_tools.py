"""What the server decides about the page tools and WebMCP tools."""

import pytest
from django.http import HttpResponse
from django.urls import path

from masheev_django import Document, knowledge_source
from masheev_django.knowledge import declared_sources
from masheev_django.models import Approval, Inbox, InboxTool, ToolCall
from masheev_django.testing import call, scripted_model
from tests.admin.pages import read, save_inbox
from tests.knowledge.conftest import index
from tests.site import urls

from .client import PICK, Caller, ok

pytestmark = pytest.mark.django_db

NAMES = {"open_page", "read_page", "fill_form"}
ASKS, RUNS = "approval_required", "client_tool_call"


@pytest.fixture
def switched_on(inbox):
    InboxTool.objects.bulk_create(InboxTool(inbox=inbox, name=f"page.{name}", enabled=True) for name in NAMES)


def offered(**session):
    with scripted_model("OK.") as model:
        Caller().open(**session).say("Hello")
    return {spec.name: spec.description for spec in model.requests[0].tools}


def try_call(page, name, **arguments):
    """Gives the state in which the turn pauses, or else what the model is told."""
    with scripted_model(call(name, **arguments), "OK.") as model:
        page.conversation_id = None
        status = page.say("Go")["status"]
    return model.results[0] if status == "done" else status


def test_each_is_off_until_an_operator_switches_it_on_and_then_only_a_widget_has_it(admin_client, inbox):
    InboxTool.objects.create(inbox=inbox, name="open_page", enabled=True, listed=True)  # a page's own
    assert not NAMES & offered(pageTools=True).keys()
    save_inbox(admin_client, inbox, {"tool-page.read_page-enabled": True})
    assert NAMES & offered(pageTools=True).keys() == {"read_page"}
    assert not NAMES & offered().keys()
    assert offered(pageTools=True, tools=[PICK | {"name": "read_page"}])["read_page"] == "Pick a date."


def test_only_a_published_address_opens_unasked(switched_on, configure, user):
    configure(PAGES={"admin:login": "Where staff sign in.", "/café/": "The menu."})
    assert "/admin/login/ Where staff sign in." in offered(pageTools=True)["open_page"]
    with declared_sources.isolated():
        for name in ("public", "members"):
            document = Document(id=1, title="Help", text="Kettles boil.", url=f"/{name}/")
            knowledge_source(name=name, public=name == "public")(lambda document=document: [document])
        index()
        guest = Caller().open(pageTools=True)
        for url in ("/admin/login/", "/caf%C3%A9/", "http://testserver/public/"):
            assert try_call(guest, "open_page", url=url) == RUNS, url
        for url in ("/logout/", "/public/?delete=1", "/public/#/x", "/public/../x", "/members/"):
            assert try_call(guest, "open_page", url=url) == ASKS, url
        assert try_call(Caller(user).open(pageTools=True), "open_page", url="/members/") == RUNS

        Inbox.objects.update(allowed_origins=["https://blog.example"])
        elsewhere = Caller().open({"origin": "https://blog.example"}, pageTools=True)
        assert try_call(elsewhere, "open_page", url="/public/") == ASKS


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/",
        "//other.example/",
        "///other.example/",
        "/\\other.example/",
        "/\t/other.example/",
        "http://testserver//other.example/",
        "http://testserver@other.example/",
        "javascript:void 0",
        "cart",
        "",
    ],
)
def test_no_other_site_can_be_opened(switched_on, url):
    assert "only this site's pages" in try_call(Caller().open(pageTools=True), "open_page", url=url)


def test_a_call_to_a_pages_own_tool_is_not_handed_to_the_widgets_unchecked(switched_on, user, pass_time):
    own = PICK | {"name": "open_page", "parameters": {"properties": {"url": {"type": "string"}}}}
    first, second = Caller(user).open(tools=[own, PICK]), Caller(user).open(pageTools=True)
    with scripted_model([call("pick"), call("open_page", url="/logout/")], "OK.") as model:
        turn = first.say("Go")
        first.answer(turn, "went", navigating=True)
        arrival = {"invocationId": turn["pendingAction"]["executionId"]}
        ok(second.joining(first).post("arrived", arrival))
    assert "not available" in model.results[1]


def test_filling_always_asks_and_shows_each_value(switched_on):
    page = Caller().open(pageTools=True)
    fields = [{"label": "City", "value": "Brest"}, {"label": "Floor", "value": 3}]
    with scripted_model(call("fill_form", fields=fields), "OK."):
        turn = page.say("Go")
        assert turn["pendingApproval"]["args"] == {"City": "Brest", "Floor": "3"}
        assert ok(page.decide(turn))["status"] == RUNS
    assert "each label once" in try_call(page, "fill_form", fields=fields * 2)
    assert try_call(page, "read_page") == RUNS


def test_a_webmcp_tool_asks_unless_both_it_and_an_operator_say_that_it_only_reads(admin_client, inbox):
    def status(**claim):
        return try_call(Caller().open(tools=[PICK | {"webmcp": True} | claim]), "pick")

    assert status(readOnly=True, needsApproval=False) == ASKS
    assert "pick client WebMCP" in read(admin_client, "inbox_change", inbox.pk)
    save_inbox(admin_client, inbox, {"tool-pick-only_reads": True})
    assert (status(readOnly=True), status()) == (RUNS, ASKS)


def test_webmcp_tools_that_break_a_rule_are_left_out_and_the_rest_stay(configure):
    configure(LIMITS={"CLIENT_TOOLS": 3})
    registered = [
        {"name": "echo"},  # a server tool's
        {"name": "pick", "description": "Twice."},
        {"name": "odd", "parameters": {"type": "string"}},
        {"name": "wordy", "description": "x" * 600},
        {"name": "third"},
        {"name": "fourth"},
    ]
    tools = offered(tools=[PICK, *(each | {"webmcp": True} for each in registered)])
    assert tools.keys() & {"odd", "third", "fourth"} == {"third"}
    assert (tools["pick"], tools["wordy"]) == ("Pick a date.", "x" * 500)


def test_the_sitemap_is_found_by_its_name_and_read_once_for_many_calls(switched_on, settings):
    readings = []

    def sitemap(request):
        readings.append(request)
        xml = "<urlset><url><loc>http://testserver/listed/?a=1</loc></url></urlset>"
        return HttpResponse(xml, content_type="application/xml")

    patterns = [*urls.urlpatterns, path("maps/all.xml", sitemap, name="sitemap")]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})
    page = Caller().open(pageTools=True)
    assert [try_call(page, "open_page", url=url) for url in ("/listed/?a=1", "/listed/")] == [RUNS, ASKS]
    assert len(readings) == 1


def test_a_misspelt_page_is_named_in_the_admin_and_costs_only_that_tool(
    switched_on, configure, admin_client, inbox
):
    configure(PAGES={"adress": "The form."})
    assert "has 'adress', which is neither" in read(admin_client, "inbox_change", inbox.pk)
    assert NAMES - offered(pageTools=True).keys() == {"open_page"}


def test_the_table_of_tools_is_translated(admin_client, inbox, settings):
    settings.LANGUAGE_CODE = "de"
    assert "open_page Seite" in (text := read(admin_client, "inbox_change", inbox.pk))
    assert "Besucher, außer die Website führt die Adresse auf" in text and "Umformulieren" in text


FILL = call("fill_form", fields=[{"label": "City", "value": "Brest"}])


def test_a_replys_page_tools_go_in_order_and_follow_the_visitor(switched_on, user):
    first, second, reloaded = (Caller(user).open(pageTools=True) for _ in range(3))
    with scripted_model([call("open_page", url="/form/"), call("read_page"), FILL], "OK.") as model:
        turn = first.say("Go")
        assert (turn["status"], turn["pendingApproval"]["toolName"]) == (ASKS, "open_page")
        assert Approval.objects.count() == 1
        turn = ok(first.decide(turn))
        ok(first.answer(turn, "went", navigating=True))
        assert list(ToolCall.objects.values_list("state", flat=True)) == ["running", "ready", "ready"]
        turn = ok(
            second.joining(first).post("arrived", {"invocationId": turn["pendingAction"]["executionId"]})
        )
        turn = ok(second.answer(turn, "read"))
        turn = ok(reloaded.joining(first).decide(turn))
        ok(reloaded.answer(turn, "filled"))
    assert model.results == ["went", "read", "filled"]


@pytest.mark.parametrize("url", ["/declined/", "https://other.example/"])
def test_what_was_meant_for_a_page_that_did_not_open_is_not_done_to_the_old_one(switched_on, url):
    page = Caller().open(pageTools=True)
    with scripted_model([call("open_page", url=url), call("read_page"), FILL], "OK.") as model:
        turn = page.say("Go")
        if url == "/declined/":
            turn = ok(page.decide(turn, False))
    assert turn["status"] == "done"
    assert all("open_page did not succeed" in result for result in model.results[1:])


def test_a_new_message_cancels_the_page_tools_that_wait_in_line(switched_on):
    page = Caller().open(pageTools=True)
    with scripted_model([FILL, call("open_page", url="/next/")], "OK."):
        page.say("Go")
        assert page.say("No, wait")["content"] == "OK."
    assert list(ToolCall.objects.values_list("state", flat=True)) == ["cancelled"] * 2


def test_a_call_says_whether_it_is_to_the_widgets_tool_or_to_the_pages_own(switched_on):
    for tools, is_page_tool in (([], True), ([PICK | {"name": "read_page"}], None)):
        with scripted_model(call("read_page")):
            turn = Caller().open(pageTools=True, tools=tools).say("Go")
        assert turn["pendingAction"].get("pageTool") is is_page_tool


@pytest.mark.parametrize(
    ("label", "value", "reason"),
    [(" ", "yes", "its label"), ("Note", "Hi\U000e0041", "cannot see"), ("Sum", "\u202e19", "cannot see")],
)
def test_what_an_approval_could_not_show_is_refused(switched_on, label, value, reason):
    fields = [{"label": label, "value": value}]
    assert reason in try_call(Caller().open(pageTools=True), "fill_form", fields=fields)
