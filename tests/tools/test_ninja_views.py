import pytest

from masheev_django import view_tool
from masheev_django.tools import registry

from .conftest import expose, run

pytestmark = pytest.mark.usefixtures("store")


def test_a_querys_schema_and_the_docstring_are_read():
    view_tool("ninja:search", name="view")
    tool = registry.get("view")
    assert tool.description == "Search the notes."
    assert tool.parameters["properties"] == {
        "word": {"type": "string"},
        "limit": {"type": "integer", "default": 5},
    }
    assert tool.parameters["required"] == ["word"]
    assert run("view", word="milk")["data"] == {"word": "milk", "limit": 5}


def test_path_query_and_body_each_go_their_way(store):
    tool = expose("ninja:change", method="PATCH")
    arguments = {"number": 3, "tags": ["work"], "notify": True}
    assert "Shopping" in (card := tool.sentence(store.ctx, tool.parse(arguments)))
    assert "Tags: “home” → “work”" in card
    sent = {"number": 3, "note": {"tags": ["work"]}, "notify": True, "by": "customer"}
    assert run("view", store.ctx, **arguments)["data"] == sent


def test_a_form_and_a_list_body_are_sent_as_such():
    expose("ninja:by_form", method="POST")
    expose("ninja:several", method="POST", name="several")
    assert run("view", title="A", tags=["b", "c"])["data"] == {"title": "A", "tags": ["b", "c"]}
    assert run("several", notes=[{"title": "A"}])["data"] == ["A"]
    assert "422" in run("several", notes=[{}])["error"]


@pytest.mark.parametrize(
    ("url_name", "advice"), [("ninja:change", "set method= to PATCH"), ("ninja:partner", "add django_auth")]
)
def test_check_reports_an_operation_that_cannot_be_reached(url_name, advice):
    expose(url_name)
    [problem] = registry.problems()
    assert advice in problem
