from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, BeforeValidator, NaiveDatetime, model_validator

from masheev_django import Card, ToolError, ToolResult, tool
from masheev_django.models import Session
from masheev_django.tools import ClientTool, client_result, localised, model_text, registry
from tests.widget.driver import Chat, html

from .conftest import context, expose, run
from .store.models import Order

pytestmark = pytest.mark.django_db

MOMENT = datetime(2030, 1, 1, 22, 30, tzinfo=UTC)
NAIVE, IN_TOKYO, PRINTED = "2030-01-02T07:30", "2030-01-02T07:30:00+09:00", "2030-01-02 07:30:00+09:00"


def tokyo(user=None):
    return context(user, time_zone="Asia/Tokyo")


class Slot(BaseModel, frozen=True):
    at: datetime


@dataclass(frozen=True, slots=True)
class Stop:
    at: datetime


def returned(value, ctx=None):
    with registry.isolated():
        tool(lambda: value, name="give", description="Give.", public=True)
        return run("give", ctx or tokyo())


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (MOMENT, IN_TOKYO),
        ({"all": [(MOMENT,)]}, {"all": [[IN_TOKYO]]}),
        ({MOMENT: 1}, {IN_TOKYO: 1}),
        ([Slot(at=MOMENT), Stop(MOMENT)], [{"at": IN_TOKYO}] * 2),
        (ToolResult(data=MOMENT), IN_TOKYO),
        (MOMENT.isoformat(), IN_TOKYO),
        ("2030-01-01T22:30:00.123456789Z", "2030-01-02T07:30:00.123456789+09:00"),
        (f"Due {MOMENT}.", f"Due {PRINTED}."),
    ],
    ids=repr,
)
def test_a_time_in_a_result_is_the_visitors(value, read):
    assert returned(value)["data"] == read


@pytest.mark.parametrize(
    "text",
    [
        "2030-01-01",
        "2030-01-01T22:30:00",
        "2030-13-01T22:30:00Z",
        "9999-12-31T23:59:59Z",
        "/orders/?since=2030-01-01T22:30:00Z",
    ],
)
def test_what_is_not_an_instant_is_kept(text):
    assert returned(text)["data"] == text


def test_two_keys_for_one_instant_both_stay():
    assert len(returned({MOMENT.isoformat(): 1, IN_TOKYO: 2})["data"]) == 2


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+0900", "UTC+09:00"])
def test_a_querysets_times_are_the_visitors(zone):
    User.objects.create(username="ada", date_joined=MOMENT)
    assert returned(User.objects.values("date_joined"), context(time_zone=zone))["data"] == [
        {"date_joined": IN_TOKYO}
    ]


def test_a_card_and_an_error_show_the_visitors_time():
    @tool(public=True)
    def book():
        """Book."""
        raise ToolError(f"Taken until {MOMENT}")

    card = returned(Card("Order", MOMENT, {"Due": MOMENT}))["components"]["card"]
    assert card["subtitle"] == card["fields"][0]["value"] == PRINTED
    assert run("book", tokyo())["error"] == f"Taken until {PRINTED}"


def test_a_pages_result_has_the_visitors_time():
    assert (
        model_text(client_result(["2030-01-01T22:30:00.000Z"], "Asia/Tokyo"))
        == '["2030-01-02T07:30:00.000+09:00"]'
    )


@pytest.mark.parametrize(
    ("confirm", "sentence"),
    [
        ("At {slot.at:%H:%M}?", "At 07:30?"),
        (lambda ctx, slot: f"At {slot.at:%H:%M}?", "At 07:30?"),
        (lambda ctx: f"At {MOMENT}?", f"At {PRINTED}?"),
    ],
)
def test_an_approver_reads_the_visitors_time(confirm, sentence):
    @tool(confirm=confirm)
    def book(slot: Slot):
        """Book."""

    with localised(tokyo().visit):
        declared = registry.get("book")
        assert declared.sentence(tokyo(), declared.parse({"slot": {"at": MOMENT.isoformat()}})) == sentence


class Stay(BaseModel):
    start: datetime
    end: datetime

    @model_validator(mode="after")
    def in_order(self):
        assert self.start <= self.end
        return self


class Tidied(BaseModel):
    at: datetime

    @model_validator(mode="before")
    @classmethod
    def tidy(cls, given):
        return given


def taking(hint):
    def book(when):
        """Book."""

    book.__annotations__["when"] = hint
    tool(book)
    return registry.get("book")


def parsed(hint, written, zone="Asia/Tokyo"):
    with timezone.override(zone):
        return taking(hint).parse({"when": written})["when"]


Formatted = Annotated[datetime, BeforeValidator(lambda text: datetime.strptime(text, "%Y-%m-%dT%H:%M"))]


@pytest.mark.parametrize(
    ("hint", "written", "value"),
    [
        (AwareDatetime, NAIVE, MOMENT),
        (datetime, "2030-01-01T22:30Z", MOMENT),
        (datetime, "2030-01-02", MOMENT - timedelta(hours=7.5)),
        (list[datetime] | None, f'["{NAIVE}"]', [MOMENT]),
        (dict[datetime, tuple[str, datetime]], {NAIVE: [NAIVE, NAIVE]}, {MOMENT: (NAIVE, MOMENT)}),
        (set[Slot], [{"at": NAIVE}], {Slot(at=MOMENT)}),
        (Stop, {"at": NAIVE}, Stop(MOMENT)),
        (Stay, {"start": NAIVE, "end": IN_TOKYO}, Stay(start=MOMENT, end=MOMENT)),
        (Tidied, {"at": NAIVE}, Tidied(at=MOMENT)),
        (Formatted, NAIVE, MOMENT),
        (date | datetime, "2030-01-02", date(2030, 1, 2)),
        (tuple[NaiveDatetime, datetime], [NAIVE, NAIVE], (datetime(2030, 1, 2, 7, 30), MOMENT)),
    ],
)
def test_a_time_without_an_offset_is_the_visitors_wherever_it_is(hint, written, value):
    assert parsed(hint, written) == value


def test_a_validator_leaves_no_trace_in_the_schema():
    described = taking(Annotated[Tidied, BeforeValidator(dict)]).parameters["properties"]["when"]
    assert described == {
        "type": "object",
        "required": ["at"],
        "properties": {"at": {"type": "string", "format": "date-time"}},
    }


def test_a_parsed_time_follows_the_zones_summer_time():
    winter = parsed(Slot, {"at": NAIVE}, "Europe/Paris").at
    assert (winter + timedelta(days=180)).isoformat() == "2030-07-01T07:30:00+02:00"


def test_an_approver_is_shown_the_offset():
    with timezone.override("Asia/Tokyo"):
        assert taking(list[Slot]).shown_arguments({"when": [{"at": NAIVE}]}) == {"when": [{"at": IN_TOKYO}]}


def test_a_site_without_time_zones_gets_naive_times(settings):
    settings.USE_TZ = False
    assert parsed(Slot, {"at": NAIVE}).at == datetime(2030, 1, 2, 7, 30)


@pytest.mark.parametrize(
    ("rules", "written", "handed"),
    [
        ({"format": "date-time"}, NAIVE, IN_TOKYO),
        ({"format": "date-time", "pattern": "Z$"}, NAIVE, "2030-01-01T22:30:00Z"),
        ({"format": "date-time", "pattern": "Z$"}, IN_TOKYO, "2030-01-01T22:30:00Z"),
        ({"format": "date-time", "pattern": "T..:..$"}, NAIVE, NAIVE),
        ({}, NAIVE, NAIVE),
    ],
)
def test_a_page_is_handed_the_visitors_time_in_a_form_that_it_takes(rules, written, handed):
    book = ClientTool("book", "", {"properties": {"times": {"items": {"type": "string"} | rules}}})
    with timezone.override("Asia/Tokyo"):
        assert book.parse({"times": [written]}) == {"times": [handed]}


def resetting_the_zone(get_response):
    def middleware(request):
        timezone.deactivate()
        return get_response(request)

    return middleware


@pytest.mark.parametrize("middleware", [[], [f"{__name__}.resetting_the_zone"]])
@pytest.mark.parametrize(("url_name", "method"), [("v1:order-detail", "PATCH"), ("edit", "POST")])
def test_a_view_takes_and_gives_the_visitors_time(store, user, settings, middleware, url_name, method):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, *middleware]
    expose(url_name, method=method)
    expose("v1:order-detail", name="read")
    assert run("view", tokyo(user), pk=store.own.pk, due=NAIVE)["success"]
    assert Order.objects.get(pk=store.own.pk).due == MOMENT
    assert run("read", tokyo(user), pk=store.own.pk)["data"]["due"] == IN_TOKYO


def test_a_views_own_json_has_the_visitors_time(store, user):
    expose("echo", method="POST", params=Slot)
    assert run("view", tokyo(user), at=MOMENT.isoformat())["data"] == {"at": IN_TOKYO}


def test_the_browsers_zone_reaches_the_server(server, new_page):
    page = new_page(timezone_id="Asia/Tokyo")
    page.goto(server.page(html()))
    Chat(page).open().ask()
    assert Session.objects.get().visit["time_zone"] == "Asia/Tokyo"
