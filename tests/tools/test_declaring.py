import subprocess
import sys
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext_lazy, override
from pydantic import BaseModel, Field

from masheev_django import ToolContext, tool, view_tool
from masheev_django.tools import registry

from .conftest import expose


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Address(BaseModel):
    title: str
    floor: int | None = None


class Tree(BaseModel):
    children: list["Tree"]


def test_hints_and_docstring_give_a_lean_schema_with_references_inlined():
    @tool
    def order(
        context: ToolContext,
        size: Size,
        to: Address,
        days: "list[date]",
        budget: Annotated[Decimal, Field(gt=0)] | None = None,
        copies: int = 1,
    ) -> "NotImportable":  # noqa: F821
        """Order a print.

        Args:
            copies: How many
                to make.
        """
        return copies

    assert order(None, None, None, None, copies=2) == 2
    assert registry.get("order").description == "Order a print."
    assert registry.get("order").parameters == {
        "type": "object",
        "required": ["size", "to", "days"],
        "properties": {
            "size": {"type": "string", "enum": ["small", "large"]},
            "to": {
                "type": "object",
                "properties": {"title": {"type": "string"}, "floor": {"type": "integer"}},
                "required": ["title"],
            },
            "days": {"type": "array", "items": {"type": "string", "format": "date"}},
            "budget": {"type": "number", "exclusiveMinimum": 0},
            "copies": {"type": "integer", "default": 1, "description": "How many to make."},
        },
    }


def test_a_tool_without_parameters_has_empty_properties():
    tool(lambda ctx: None, name="ping", description="Ping.")
    assert registry.get("ping").parameters == {"type": "object", "properties": {}}


def test_parameters_may_have_names_that_pydantic_reserves():
    @tool
    def odd(schema: str, model_config: int, _copy: bool = False):
        """Odd."""

    assert registry.get("odd").parse({"schema": "s", "model_config": 1}) == {
        "schema": "s",
        "model_config": 1,
        "_copy": False,
    }


def test_a_lazy_description_follows_the_language():
    tool(lambda: None, name="ping", description=gettext_lazy("Yes"))
    with override("de"):
        assert registry.get("ping").description == "Ja"


def fine(amount: int): ...
def unhinted(amount): ...
def starred(*amounts: int): ...
def recursive(tree: Tree): ...
def takes_a_row(user: User): ...
def unresolved(amount: "Missing"): ...  # noqa: F821
def yields():
    yield


@pytest.mark.parametrize(
    ("function", "options", "advice"),
    [
        (fine, {"description": " "}, "docstring or description="),
        (unhinted, {}, "type hint on 'amount'"),
        (starred, {}, r"no \*args"),
        (recursive, {}, "recursive"),
        (takes_a_row, {}, "take an id"),
        (unresolved, {}, "importable at run time"),
        (yields, {}, "ctx.progress"),
        (fine, {"name": "2fast"}, "starts with a letter"),
        (fine, {"name": "fine\n"}, "starts with a letter"),
        (fine, {"name": "Ask_for_a_person"}, "reserved"),
        (fine, {"need_approval": True}, "the options are .*needs_approval"),
        (fine, {"needs_approval": "admin"}, "True, False, 'staff'"),
        (fine, {"needs_approval": None}, "True, False, 'staff'"),
        (fine, {"needs_approval": lambda ctx, total: True}, "names 'total'"),
        (fine, {"public": "no"}, "True or False"),
        (fine, {"permission": "refund"}, "app_label.codename"),
        (fine, {"timeout": 0}, "positive number"),
        (fine, {"confirm": "Pay {total}?"}, "the arguments are: amount"),
        (fine, {"confirm": "Pay {amount?"}, "not a format string"),
    ],
)
def test_a_bad_declaration_says_what_to_do(function, options, advice):
    with pytest.raises(ImproperlyConfigured, match=advice):
        tool(function, **{"description": "A tool."} | options)
    assert not registry.all()


@pytest.mark.parametrize(
    "options", [{"method": "TRACE"}, {"params": dict}, {"fields": "a"}, {"encoding": "x"}]
)
def test_a_bad_view_declaration_fails_at_once(options):
    with pytest.raises(ImproperlyConfigured, match=f"{next(iter(options))} must be"):
        view_tool("orders", **options)


def test_too_many_parameters_are_refused(configure):
    configure(LIMITS={"TOOL_PARAMETERS": 1})

    def pair(a: int, b: int): ...

    with pytest.raises(ImproperlyConfigured, match="TOOL_PARAMETERS"):
        tool(pair, description="Pair.")


def test_two_tools_cannot_share_a_name():
    tool(fine, description="One.")
    with pytest.raises(ImproperlyConfigured, match="both named"):
        view_tool("orders", name="FINE")


def test_a_lazy_sentence_is_checked_later():
    tool(fine, description="One.", confirm=gettext_lazy("Pay {total}?"))
    assert "names 'total'" in registry.problems()[0]


def test_tools_are_listed_by_name_and_forgotten_after_isolation():
    with registry.isolated():
        for name in "ba":
            tool(fine, name=name, description="One.")
        assert [each.name for each in registry.all()] == ["a", "b"]
    assert registry.get("a") is None


def test_a_signature_can_be_read_without_settings_or_heavy_imports():
    script = """
import sys
from masheev_django.tools.declaring.signatures import read_signature
def add(a: int): "Add."
assert read_signature(add).parameters.parse({"a": "1"}) == {"a": 1}
assert not {"rest_framework", "jsonschema_rs"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], env={}, check=True, timeout=60)


@pytest.mark.parametrize(
    ("options", "read_only"),
    [
        ({}, True),
        ({"read_only": False}, False),
        ({"needs_approval": True}, False),
        ({"needs_approval": lambda ctx: False}, False),
        ({"method": "POST", "needs_approval": False}, False),
        ({"method": "POST", "read_only": True}, True),
    ],
)
def test_a_get_view_that_needs_no_approval_is_read_only_by_default(options, read_only):
    assert expose("orders", **options).read_only is read_only
