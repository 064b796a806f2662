from typing import Annotated

import pytest
from django.urls import path
from pydantic import Field

from masheev_django import ToolContext, tool, view_tool
from masheev_django.client import client_tool
from masheev_django.tools import registry

GOOGLE = """Refund an order.

Args:
    ctx: Filled in by the server.
    order (int): The order's
        number: on the receipt.
    amount:
        How much.

Ask before using it.

Returns:
    amount: What was paid back.

Raises:
    ToolError: If it has shipped.

Warning:
    It cannot be undone.

Example:
    >>> refund(1, 5)
"""
NUMPY = """Refund an order.

Parameters
----------
ctx : ToolContext
    Filled in by the server.
order : int
    The order's
    number: on the receipt.
amount
    How much.

Ask before using it.

Returns
-------
amount : int
    What was paid back.

Warnings
--------
It cannot be undone.
"""
SPHINX = """Refund an order.

:param ctx: Filled in by the server.
:param int order: The order's
    number: on the receipt.
:param amount: How much.
:type amount: int

Ask before using it.

:returns: What was paid back.
:raises ToolError: If it has shipped.

.. warning:: It cannot be undone.
"""


def refund(ctx: ToolContext, order: int, amount: int):
    pass


def view(request, order, amount):
    pass


def program(order: int, amount: int):
    pass


urlpatterns = [path("<int:order>/<int:amount>/", view, name="refund")]


def declared(kind, docstring, settings):
    """The description, and each parameter's."""
    refund.__doc__ = docstring
    view.__doc__ = program.__doc__ = docstring.replace("ctx", "request" if kind == "view" else "ctx")
    settings.ROOT_URLCONF = __name__
    if kind == "program":
        definition = client_tool(program).definition
        description, schema = definition["description"], definition["parameters"]
    else:
        view_tool("refund") if kind == "view" else tool(refund)
        description, schema = registry.get("refund").description, registry.get("refund").parameters
    return description, [part.get("description") for part in schema["properties"].values()]


@pytest.mark.parametrize("kind", ["function", "view", "program"])
@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX], ids=["google", "numpy", "sphinx"])
def test_the_model_reads_every_section_and_each_note_once(kind, docstring, settings):
    description, notes = declared(kind, docstring, settings)
    assert description == "Refund an order.\n\n" + docstring[docstring.index("Ask before") :].strip()
    assert notes == ["The order's number: on the receipt.", "How much."]


@pytest.mark.parametrize(
    ("docstring", "description", "notes"),
    [
        ("Go.\nArgs:\n    order: Its id.\nBe kind.", "Go.\nBe kind.", ["Its id.", None]),
        ("Go.\n\nArgs:\n    order: Its id.\n    Be kind.", "Go.\n\n    Be kind.", ["Its id.", None]),
        ("Go.\n\nArgs:\n    gone: Old.\n    amount: Sum.", "Go.\n\n    gone: Old.", [None, "Sum."]),
        ("Go.\n\nArgs:\n- order: Its id.\nNote: slow.", "Go.\n\nNote: slow.", ["Its id.", None]),
        ("Go.\n\nParameters\n---\norder, amount : int\n    Whole.", "Go.", ["Whole.", "Whole."]),
        ("Go.\n\norder: not a section.", "Go.\n\norder: not a section.", [None, None]),
    ],
)
def test_an_untidy_docstring_loses_nothing(docstring, description, notes, settings):
    assert declared("function", docstring, settings) == (description, notes)


def test_a_note_is_added_to_a_fields_own_description():
    @tool
    def pay(amount: Annotated[int, Field(description="In cents.")]):
        """Pay.

        Args:
            amount: At most the balance.
        """

    assert (
        registry.get("pay").parameters["properties"]["amount"]["description"]
        == "In cents.\nAt most the balance."
    )


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX], ids=["google", "numpy", "sphinx"])
def test_a_programs_sections_never_take_it_past_the_servers_limit(docstring, settings, caplog):
    assert declared("program", docstring + "More. " * 100, settings)[0] == "Refund an order."
    assert "its sections are left out" in caplog.text
