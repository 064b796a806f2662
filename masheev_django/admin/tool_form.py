"""One row of the tool table."""

from collections.abc import Mapping
from typing import Any

from django import forms

from ..models import InboxTool
from .fields import TextField, textarea
from .tool_rows import ToolRow

_OVERRIDES = ("enabled", "approval", "description", "timeout")


class ToolForm(forms.Form):
    """Writes only what was changed on the page, so a stale page cannot undo a colleague's switch."""

    enabled = forms.BooleanField(label="switch", required=False)
    approval = forms.ChoiceField(
        label="added approval",
        required=False,
        choices=[("", "Add none"), ("visitor", "Add visitor"), ("staff", "Add staff")],
    )
    description = TextField(label="description", required=False, max_length=2000, widget=textarea(3))
    timeout = forms.FloatField(label="timeout", required=False, min_value=0.1, max_value=86400)
    forget = forms.BooleanField(label="forget", required=False)

    def __init__(self, row: ToolRow, data: Mapping[str, Any]) -> None:
        self.row = row
        prefix = f"tool-{row.name}"
        initial = {name: getattr(row.override, name) for name in _OVERRIDES}
        was_sent = any(f"initial-{prefix}-{name}" in data for name in _OVERRIDES)
        super().__init__(data if was_sent else None, prefix=prefix, initial=initial)
        if row.kind == "client":
            # Its default follows the inbox's policy, which a ticked box would hide.
            switch = forms.NullBooleanSelect()
            default = "(On)" if row.on_by_default else "(Off)"
            switch.choices = [("unknown", default), ("true", "On"), ("false", "Off")]
            switch.attrs["title"] = "The choice in brackets follows the inbox's setting for client tools."
            self.fields["enabled"] = forms.NullBooleanField(label="switch", required=False, widget=switch)
        else:
            initial["enabled"] = row.is_on
        for name, field in self.fields.items():
            field.show_hidden_initial = name in _OVERRIDES
            field.widget.attrs["aria-label"] = f"{row.name}: {field.label}"
        if row.default_timeout:
            self.fields["timeout"].widget.attrs["placeholder"] = f"{row.default_timeout:g}"

    def save(self) -> list[str]:
        """Says what it changed, for the log."""
        row = self.row
        if self.cleaned_data["forget"] and row.can_forget:
            row.override.delete()
            return ["settings (forgotten)"]
        changes = {name: self.cleaned_data[name] for name in self.changed_data if name in _OVERRIDES}
        if changes:
            InboxTool.objects.update_or_create(
                inbox_id=row.override.inbox_id, name=row.name, defaults=changes
            )
        return [f"{self.fields[name].label} ({_said(value)})" for name, value in changes.items()]


def _said(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value or "as declared")
