"""A model form that a page left open can use without undoing a colleague's changes."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext


class ChangedFieldsForm(forms.ModelForm):  # type: ignore[type-arg]
    """Sends each field's first value along, so that `changed_data` is what this operator changed."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.show_hidden_initial = bool(self.instance.pk) and (
                not self.is_bound or self.add_initial_prefix(name) in self.data
            )

    def clean(self) -> None:
        super().clean()
        for name in self.cleaned_data.keys() & self.initial.keys():
            if not self.fields[name].show_hidden_initial:
                continue
            if name not in self.changed_data:
                self.cleaned_data[name] = self.initial[name]
            elif self.cleaned_data[name] != self.initial[name] and self._colleague_changed(name):
                self._ask_before_replacing(name)

    def _colleague_changed(self, name: str) -> bool:
        shown = self.data[self.add_initial_prefix(name)]
        return self.fields[name].has_changed(self.initial[name], shown)

    def _ask_before_replacing(self, name: str) -> None:
        theirs: Any = self.fields[name].prepare_value(self.initial[name])
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.data[self.add_initial_prefix(name)] = text = "" if theirs is None else str(theirs)
        message = gettext(
            "Since you opened this page, a colleague has changed this to “%(value)s”. "
            "Save again to replace it with yours."
        )
        self.add_error(name, ValidationError(message, params={"value": text}))

    def changed_columns(self) -> list[str]:
        """Names the fields to write. A full save could undo one that was made a moment ago."""
        columns = {field.name for field in self.instance._meta.concrete_fields}
        return [name for name in self.changed_data if name in columns]
