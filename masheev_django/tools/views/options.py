"""The options that only `view_tool` has."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from .routes import METHODS

Encoding = Literal["form", "json"]


@dataclass(frozen=True, slots=True)
class ViewOptions:
    """How a view is called and read, as it was declared."""

    method: str
    params: Any
    fields: Sequence[str] | None
    encoding: Encoding | None
    urlconf: str | None
    form_page: str | None
    button: str | None
    select: str | None
    result: Callable[[Any], Any] | None

    @property
    def has_model(self) -> bool:
        return inspect.isclass(self.params) and issubclass(self.params, BaseModel)

    def problem(self) -> str | None:
        """Says what is wrong with the first invalid option, or returns None."""
        is_known = any(hasattr(self.params, name) for name in ("base_fields", "management_form", "many_init"))
        if self.method not in METHODS:
            return f"method must be one of {', '.join(METHODS)}"
        if self.encoding not in (None, "form", "json"):
            return "encoding must be 'form' or 'json'"
        if self.params and not (self.has_model or is_known):
            return "params must be a pydantic model, a form class or a serializer class"
        if isinstance(self.fields, str) or (self.has_model and self.fields is not None):
            return "fields must be a list of a form's or serializer's fields, or of filters"
        for name in ("form_page", "button", "select"):
            if not isinstance(value := getattr(self, name), str | None):
                return f"{name} must be text, not {value!r}"
        if (self.form_page or self.button) and (self.method != "POST" or self.encoding == "json"):
            return "form_page and button are for a form, so they need method='POST' and no JSON encoding"
        if self.result is not None and not callable(self.result):
            return "result must be a function that takes the response"
        if self.result and self.select:
            return "give select or result, not both"
        return None
