"""Maps the fields of forms and serializers to types. The view still does the real validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any, Literal, NotRequired
from uuid import UUID

from django import forms
from django.db import models
from django.forms.utils import pretty_name
from django.utils.choices import BaseChoiceIterator, CallableChoiceIterator, flatten_choices
from django.utils.html import strip_tags
from django.utils.translation import gettext_lazy
from pydantic import AfterValidator, BeforeValidator, Field
from rest_framework import serializers

from ...schemas.parameters import record_type
from ...schemas.subschemas import Schema
from ..routes import UnusableView

ROW = "row"  # the key by which the model picks one of a formset's rows
_PASSWORD = re.compile(r"pass(word|phrase)(\d|_?confirm\w*|_again)?$", re.IGNORECASE)
_CHOICES_LISTED = 50
_DEEPEST = 8
# The first class that fits wins, so a subclass comes before its parent.
_TYPES: list[tuple[tuple[type, ...], Any]] = [
    ((forms.BooleanField, serializers.BooleanField), bool),
    ((forms.DecimalField, serializers.DecimalField), Decimal),
    ((forms.FloatField, serializers.FloatField), float),
    ((forms.IntegerField, serializers.IntegerField), int),
    ((forms.DateTimeField, forms.SplitDateTimeField, serializers.DateTimeField), datetime),
    ((forms.DateField, serializers.DateField), date),
    ((forms.TimeField, serializers.TimeField), time),
    ((forms.UUIDField, serializers.UUIDField), UUID),
    ((forms.JSONField, serializers.JSONField), Any),
    ((serializers.DictField,), dict[str, Any]),
    ((forms.Field, serializers.CharField, serializers.RelatedField, serializers.DurationField), str),
]


@dataclass(frozen=True, slots=True)
class Input:
    """One value that a view takes."""

    type: Any
    required: bool = False
    description: str = ""
    nullable: bool = False
    label: Any = ""
    field: Any = None  # a form's field, whose widget decides how the value is written
    choices: Mapping[Any, Any] | None = None  # a serializer's, with their labels
    rows: "dict[str, Input] | None" = None  # for a formset, the inputs of each row
    prefix: str = ""  # a formset's
    secret: bool = False
    is_file: bool = False

    @property
    def is_hidden(self) -> bool:
        return bool(self.field and self.field.widget.is_hidden)

    def label_for(self, name: str) -> str:
        return str(self.label or pretty_name(name))

    @property
    def annotation(self) -> Any:
        kind = self.type | None if self.nullable and self.type is not Any else self.type
        kind = Annotated[kind, Field(description=self.description or None)]
        return kind if self.required else NotRequired[kind]


def is_password(name: str, described: Input) -> bool:
    """Tells whether an input is a password, by its widget or by its name."""
    return described.secret or (described.type is not bool and bool(_PASSWORD.search(name)))


def not_null(schema: Schema) -> Schema:
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    return choices[0] if len(choices) == 1 else schema


def not_a_choice(given: object, labels: Mapping[str, str]) -> str:
    """Says that a value is not among the choices, and lists them. Of many, the likeliest come first."""
    values = [value for value in labels if value]
    if len(values) > _CHOICES_LISTED:
        by_words = {words.casefold(): value for value in values for words in (value, labels[value])}
        close = [by_words[words] for words in get_close_matches(str(given).casefold()[:100], by_words, 5)]
        values = list(dict.fromkeys(close + values))
    listed = [value if labels[value] in (value, "") else f"{value} ({labels[value]})" for value in values]
    more = f", and {len(listed) - _CHOICES_LISTED} more" * (len(listed) > _CHOICES_LISTED)
    valid = ", ".join(listed[:_CHOICES_LISTED]) or "none"
    return f"{str(given)[:100]!r} is not a choice. The choices are: {valid}{more}"


def key_type(model: Any, field_name: str = "pk") -> Any:
    """Returns the type of the value that picks one of a model's rows."""
    if model is None:
        return str
    fields = {field.name: field for field in model._meta.concrete_fields} | {"pk": model._meta.pk}
    field = fields.get(field_name)
    field = getattr(field, "target_field", field)
    return int if isinstance(field, models.IntegerField) else str


def form_inputs(fields: dict[str, forms.Field]) -> dict[str, Input]:
    """Returns an input for each form field that a visitor can fill with one value."""
    inputs = {}
    for name, field in fields.items():
        composite = isinstance(field, forms.MultiValueField) and not isinstance(
            field, forms.SplitDateTimeField
        )
        if not (field.disabled or composite):
            inputs[name] = form_input(name, field)
    return inputs


def formset_input(formset: Any) -> Input:
    """Returns the input for a formset: a list of changes to its rows."""
    rows = {
        name: replace(each, required=False)
        for name, each in form_inputs(formset.form.base_fields).items()
        if not (each.is_file or each.is_hidden or is_password(name, each))
    }
    if hasattr(formset, "fk"):  # an inline formset sets its parent itself
        rows.pop(formset.fk.name, None)
    if formset.can_delete:
        rows["DELETE"] = Input(bool, description="Removes the row", label=gettext_lazy("Delete"))
    which = Input(
        str,
        description='As in "[row N, ...]" on the page' + ". Leave it out to add a row" * bool(formset.extra),
    )
    row = record_type(
        {
            name: each.annotation
            for name, each in ({ROW: replace(which, required=not formset.extra)} | rows).items()
        }
    )
    return Input(
        list[row],  # type: ignore[valid-type]
        description="Only the rows and fields to change",
        rows=rows,
        prefix=formset.get_default_prefix(),
    )


def form_input(name: str, field: Any) -> Input:
    """Returns the input for one form field."""
    choices = ""
    if isinstance(field, forms.ModelChoiceField):  # never lists rows: they may be another tenant's
        kind = key_type(getattr(field.queryset, "model", None), field.to_field_name or "pk")
    elif isinstance(field, forms.ChoiceField):
        kind, choices = _choices(field.choices)
    else:
        kind = _scalar(field)
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        kind = list[kind]  # type: ignore[valid-type]
    return Input(
        kind,
        field.required,
        _description(name, field, choices),
        label=field.label,
        field=field,
        secret=isinstance(field.widget, forms.PasswordInput),
        is_file=isinstance(field, forms.FileField),
    )


def serializer_inputs(serializer: Any, *, partial: bool, depth: int = 0) -> dict[str, Input]:
    """Returns an input for each writable serializer field."""
    if depth > _DEEPEST:
        raise UnusableView("its serializer is recursive; describe its input with params=")
    inputs = {}
    for name, field in getattr(serializer, "fields", {}).items():
        if not (field.read_only or isinstance(field, serializers.HiddenField)):
            found = _serializer_input(name, field, partial, depth)
            inputs[name] = replace(found, required=field.required and not partial)
    return inputs


def _serializer_input(name: str, field: Any, partial: bool, depth: int) -> Input:
    choices = ""
    kind: Any
    if isinstance(field, serializers.ListSerializer | serializers.ListField | serializers.ManyRelatedField):
        child = field.child_relation if isinstance(field, serializers.ManyRelatedField) else field.child
        kind = list[_serializer_input(name, child, partial, depth).type]  # type: ignore[misc]
    elif isinstance(field, serializers.Serializer):
        inputs = sendable(serializer_inputs(field, partial=partial, depth=depth + 1))
        kind = record_type({name: each.annotation for name, each in inputs.items()})
    elif isinstance(field, serializers.PrimaryKeyRelatedField):
        kind = key_type(getattr(field.queryset, "model", None))
    elif isinstance(field, serializers.ChoiceField):
        kind, choices = _choices(field.choices.items(), blank=field.allow_blank)
        if kind is str and field.choices:
            kind = _one_of({str(value): str(label) for value, label in field.choices.items()})
        kind = list[kind] if isinstance(field, serializers.MultipleChoiceField) else kind
    elif isinstance(field, serializers.HyperlinkedRelatedField):
        kind, choices = str, "Its URL in this API"
    else:
        kind = _scalar(field)
    return Input(
        kind,
        description=_description(name, field, choices),
        nullable=field.allow_null,
        label=field.label,
        choices=field.choices if isinstance(field, serializers.ChoiceField) else None,
        secret=field.style.get("input_type") == "password",
        is_file=isinstance(field, serializers.FileField),
    )


def sendable(inputs: dict[str, Input]) -> dict[str, Input]:
    """Leaves out files and passwords. Raises `UnusableView` if the view requires one."""
    kept = {}
    for name, each in inputs.items():
        if not (each.is_file or is_password(name, each)):
            kept[name] = each
        elif each.required:
            raise (
                UnusableView(f"it requires the file {name!r}, which a model cannot give")
                if each.is_file
                else password_refusal(name)
            )
    return kept


def password_refusal(name: str) -> UnusableView:
    return UnusableView(
        f"{name!r} is a password, which must not pass through a chat; link to the page instead"
    )


def _one_of(labels: dict[str, str]) -> Any:
    """Returns a type for choices that are too many for the schema, whose refusal lists them."""

    def check(given: str) -> str:
        if given and given not in labels:
            raise ValueError(not_a_choice(given, labels))
        return given

    return Annotated[str, AfterValidator(check)]


def _scalar(field: Any) -> Any:
    kind = next((kind for classes, kind in _TYPES if isinstance(field, classes)), Any)
    bounds = {"ge": "min_value", "le": "max_value"} if kind in (int, float, Decimal) else {}
    bounds = {"max_length": "max_length"} if kind is str else bounds
    limits = {key: getattr(field, attribute, None) for key, attribute in bounds.items()}
    # Beyond 32 bits a bound is only the column's, and not worth its tokens.
    stated: dict[str, Any] = {
        key: limit
        for key, limit in limits.items()
        if isinstance(limit, int | float) and abs(limit) < 2**31 - 1
    }
    return Annotated[kind, Field(**stated)] if stated else kind


def _choices(choices: Any, *, blank: bool = False) -> tuple[Any, str]:
    """Returns a choice field's type, and the labels of the values that do not explain themselves."""
    pairs: list[Any] = [] if _are_computed(choices) else list(flatten_choices(choices))
    labels = {value: str(label) for value, label in pairs if value not in ("", None)}
    if not 0 < len(labels) <= _CHOICES_LISTED:
        return str, ""
    values = [_literal(value) for value in labels] + [""] * blank
    by_text = {str(value).casefold(): value for value in values}

    def as_listed(given: Any) -> Any:
        return given if given in values else by_text.get(str(given).strip().casefold(), given)

    meanings = (f"{value}: {label}" for value, label in labels.items() if _words(value) != _words(label))
    return Annotated[Literal[tuple(values)], BeforeValidator(as_listed)], ", ".join(meanings)


def _are_computed(choices: Any) -> bool:
    """Tells whether a function gives the choices, which could then be stale or another visitor's."""
    if isinstance(choices, CallableChoiceIterator):
        return True
    return isinstance(choices, BaseChoiceIterator) and _are_computed(getattr(choices, "choices", None))


def _literal(value: Any) -> Any:
    value = getattr(value, "value", value)
    return value if isinstance(value, int) else str(value)


def _description(name: str, field: Any, choices: str) -> str:
    label = field.label if field.label and _words(field.label) != _words(name) else ""
    help_text = " ".join(strip_tags(re.sub("<(?=br|li|p)", " <", str(field.help_text or ""))).split())
    return ". ".join(str(part).rstrip(".") for part in (label, help_text, choices) if part)


def _words(text: object) -> list[str]:
    return str(text).casefold().replace("_", " ").split()
