import pytest

from masheev_django.providers import Entry, ModelRequest, PastCall, ToolSpec
from masheev_django.providers.local.guards import invented_id, is_repeat, without_invented_numbers

LISTED = Entry("assistant", "", [PastCall("1", "list_bookings", {}, '[{"id": 4411}]')])
REQUEST = ModelRequest("", [Entry("user", "Is AB-77 one of my bookings?"), LISTED])


@pytest.mark.parametrize(
    ("arguments", "invented"),
    [
        ({"booking_id": 4411}, None),
        ({"booking_id": "ab-77"}, None),
        ({"seats": 2, "paid": 123}, None),
        ({"booking_id": 123}, "booking_id"),
        ({"booking_id": 44}, "booking_id"),
        ({"bookingId": "x9"}, "bookingId"),
        ({"pk": 1}, "pk"),
    ],
)
def test_an_identifier_must_have_been_mentioned(arguments, invented):
    assert invented_id(REQUEST, arguments) == invented


def test_a_call_is_a_repeat_only_within_its_turn():
    assert is_repeat(REQUEST.history, "list_bookings", {})
    assert not is_repeat(REQUEST.history, "list_bookings", {"page": 2})
    assert not is_repeat([*REQUEST.history, Entry("user", "And now?")], "list_bookings", {})


@pytest.mark.parametrize(
    ("said", "amount", "kept"),
    [
        ("Both mugs in order 1001 came cracked, can I get my money back?", 100, False),
        ("Refund $100.00 of order 1001", 100, True),
        ("Refund 1,200 of order 1001", 1200, True),
        ("Erstatte 19,90 für 1001", 19.9, True),
        ("Refund fifty dollars of order 1001", 50, True),
        ("The mugs in order 1001 came chipped", 10.0, False),
        ("Refund ten dollars of order 1001", 10, True),
    ],
)
def test_an_optional_number_that_nobody_mentioned_is_left_out(said, amount, kept):
    refund = ToolSpec("refund", "Refund.", {"required": ["order"]})
    arguments = without_invented_numbers([Entry("user", said)], refund, {"order": 1001, "amount": amount})
    assert arguments == ({"order": 1001, "amount": amount} if kept else {"order": 1001})


def test_a_small_count_is_kept_in_any_language():
    add = ToolSpec("add", "Add.", {"properties": {"quantity": {"type": "integer"}}})
    assert without_invented_numbers([Entry("user", "Zwei, bitte")], add, {"quantity": 2}) == {"quantity": 2}
