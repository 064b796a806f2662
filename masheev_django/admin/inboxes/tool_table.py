"""The inbox page's table of tools: its rows, and the form in each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple
from uuid import UUID

from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.utils import translation
from django.utils.translation import gettext, gettext_lazy, pgettext, pgettext_lazy

from ... import engine
from ...conf import limits
from ...models import CallKind, CallState, ClientToolPolicy, Inbox, InboxTool, ToolCall
from ...tools import BaseTool, Tool, registry
from ..shared.formatting import Parameter, parameters_of
from ..shared.forms import TextField, textarea

RECENT_CALLS = 500
_MOST_CLIENT_PARAMETERS = 40  # a visitor can nest hundreds
_PAGE_TOOL_APPROVALS = {
    "open_page": gettext_lazy("Visitor, unless the site lists the address"),
    "fill_form": gettext_lazy("Visitor"),
}
_KINDS = {
    "function": pgettext_lazy("table of tools", "function"),
    "view": pgettext_lazy("table of tools", "view"),
    "page": pgettext_lazy("table of tools", "page"),
    "client": pgettext_lazy("table of tools", "client"),
    "missing": pgettext_lazy("table of tools", "missing"),
}


class Call(NamedTuple):
    name: str
    kind: str
    state: str
    conversation: UUID
    started_at: datetime | None
    finished_at: datetime | None
    late_result__success: bool | None


@dataclass
class ToolRow:
    """One tool's declaration, the operator's overrides, and its recent calls."""

    override: InboxTool  # unsaved if there is none
    kind: str  # "function", "view", "page", "client" or "missing"
    on_by_default: bool = False
    description: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    audience: str = ""
    approval: str = ""  # what the declaration demands
    timeout: float | None = None
    note: str = ""
    page_tool: str = ""  # its name, which is not its override's
    is_webmcp: bool = False
    calls: list[Call] = field(default_factory=list)  # newest first

    @property
    def name(self) -> str:
        return self.override.name

    @property
    def tool_name(self) -> str:
        return self.page_tool or self.name

    @property
    def kind_label(self) -> str:
        return str(_KINDS[self.kind])

    @property
    def is_on(self) -> bool:
        return self.on_by_default if self.override.enabled is None else self.override.enabled

    @property
    def default_timeout(self) -> float | None:
        return self.timeout or limits().tool_timeout

    @property
    def can_forget(self) -> bool:
        return self.kind in ("client", "missing") and self.override.pk is not None

    @property
    def failures(self) -> list[Call]:
        failed = (CallState.FAILED, CallState.UNKNOWN)
        return [call for call in self.calls if call.state in failed and not call.late_result__success]

    @property
    def median_ms(self) -> int | None:
        times = [c.finished_at - c.started_at for c in self.calls if c.started_at and c.finished_at]
        return round(median(time.total_seconds() for time in times) * 1000) if times else None


def tool_rows(inbox: Inbox) -> list[ToolRow]:
    """Returns a row for every tool that the inbox has, had or was offered."""
    overrides = {override.name: override for override in InboxTool.objects.filter(inbox=inbox)}
    calls = _recent_calls(inbox)
    # A name that the model made up never starts, so it is not taken for a tool that has gone.
    ran = {
        name
        for name, made in calls.items()
        if any(call.started_at and call.kind != CallKind.CLIENT for call in made)
        and not engine.find_server_tool(name)
    }
    page_tools = {engine.page_tool_switch(kind.name): kind() for kind in engine.PAGE_TOOLS}
    rows = []
    for name in {*(tool.name for tool in registry.all()), *page_tools, *overrides, *ran}:
        override = overrides.get(name) or InboxTool(inbox=inbox, name=name)
        if tool := registry.get(name):
            row = _server_row(inbox, override, tool)
        elif name in page_tools:
            row = _page_row(override, page_tools[name])
        elif override.listed or override.seen_definition is not None:
            row = _client_row(inbox, override)
        else:
            row = ToolRow(override, "missing", note=gettext("This tool is no longer in the site's code."))
        row.calls = calls.get(row.tool_name, [])
        rows.append(row)
    return sorted(
        rows,
        key=lambda row: (row.kind == "missing", row.kind == "client", row.kind == "page", row.name.lower()),
    )


def _recent_calls(inbox: Inbox) -> dict[str, list[Call]]:
    by_name = defaultdict(list)
    newest = ToolCall.objects.filter(inbox=inbox).order_by("-created_at")
    for call in map(Call._make, newest.values_list(*Call._fields)[:RECENT_CALLS]):
        by_name[call.name].append(call)
    return by_name


def _server_row(inbox: Inbox, override: InboxTool, tool: Tool) -> ToolRow:
    row = ToolRow(override, tool.kind, tool.starts_on_in(inbox.slug), timeout=tool.timeout)
    try:
        row.description, row.parameters = str(tool.description), parameters_of(tool.parameters)
        row.audience = tool.audience
    except ImproperlyConfigured as error:
        row.note = str(error)
    if tool.conditional:
        row.approval = gettext("By the code's rule")
    elif tool.needs_approval:
        row.approval = gettext("Staff") if tool.needs_approval == "staff" else gettext("Visitor")
    return row


def _page_row(override: InboxTool, tool: BaseTool) -> ToolRow:
    row = ToolRow(override, "page", audience=gettext("Anyone who uses the widget"), page_tool=tool.name)
    row.approval = str(_PAGE_TOOL_APPROVALS.get(tool.name, ""))
    if registry.get(tool.name):
        row.note = gettext("The site has a tool of this name, which is used instead.")
    try:
        row.description = tool.description
    except ImproperlyConfigured as error:
        row.note = str(error)
    return row


def _client_row(inbox: Inbox, override: InboxTool) -> ToolRow:
    offered: dict[str, Any] = override.seen_definition or {}
    note = "" if offered else gettext("No page has offered it yet.")
    asks = gettext("Visitor, if the page asks") if offered.get("needs_approval") else ""
    if "webmcp" in offered:
        asks = (
            gettext("Visitor, unless it says that it only reads")
            if override.only_reads
            else gettext("Visitor")
        )
    return ToolRow(
        override,
        "client",
        on_by_default=inbox.client_tools == ClientToolPolicy.ANY,
        description=offered.get("description", ""),
        parameters=parameters_of(offered.get("parameters"))[:_MOST_CLIENT_PARAMETERS],
        audience=gettext("Anyone whose page offers it"),
        approval=asks,
        is_webmcp="webmcp" in offered or override.only_reads,
        timeout=offered.get("timeout"),
        note=gettext("This inbox accepts no client tools.")
        if inbox.client_tools == ClientToolPolicy.NONE
        else note,
    )


_OVERRIDES = ("enabled", "approval", "description", "timeout", "only_reads")


class ToolForm(forms.Form):
    """One row's form. It writes only what was changed, so a stale page cannot undo a colleague's switch."""

    enabled = forms.BooleanField(label=pgettext_lazy("table of tools", "switch"), required=False)
    approval = forms.ChoiceField(
        label=pgettext_lazy("table of tools", "added approval"),
        required=False,
        choices=[
            ("", pgettext_lazy("table of tools", "Add none")),
            ("visitor", pgettext_lazy("table of tools", "Add visitor")),
            ("staff", pgettext_lazy("table of tools", "Add staff")),
        ],
    )
    description = TextField(
        label=gettext_lazy("description"), required=False, max_length=2000, widget=textarea(3)
    )
    timeout = forms.FloatField(
        label=pgettext_lazy("table of tools", "timeout"), required=False, min_value=0.1, max_value=86400
    )
    only_reads = forms.BooleanField(
        label=pgettext_lazy("table of tools", "Accept that it only reads"), required=False
    )
    forget = forms.BooleanField(label=pgettext_lazy("table of tools", "forget"), required=False)

    def __init__(self, row: ToolRow, data: Mapping[str, Any]) -> None:
        self.row = row
        prefix = f"tool-{row.name}"
        initial = {name: getattr(row.override, name) for name in _OVERRIDES}
        was_sent = any(f"initial-{prefix}-{name}" in data for name in _OVERRIDES)
        super().__init__(data if was_sent else None, prefix=prefix, initial=initial)
        if row.kind == "client":
            # Its default follows the inbox's policy, which a ticked box would hide.
            switch = forms.NullBooleanSelect()
            on, off = pgettext("table of tools", "On"), pgettext("table of tools", "Off")
            default = f"({on if row.on_by_default else off})"
            switch.choices = [("unknown", default), ("true", on), ("false", off)]
            switch.attrs["title"] = gettext(
                "The choice in brackets follows the inbox's setting for client tools."
            )
            self.fields["enabled"] = forms.NullBooleanField(
                label=self.fields["enabled"].label, required=False, widget=switch
            )
        else:
            initial["enabled"] = row.is_on
        if not row.is_webmcp:
            del self.fields["only_reads"]
        for name, form_field in self.fields.items():
            form_field.show_hidden_initial = name in _OVERRIDES
            form_field.widget.attrs["aria-label"] = f"{row.tool_name}: {form_field.label}"
        if row.default_timeout:
            self.fields["timeout"].widget.attrs["placeholder"] = f"{row.default_timeout:g}"

    def save(self) -> list[str]:
        """Saves the changed overrides, and describes them for the log."""
        row = self.row
        if self.cleaned_data["forget"] and row.can_forget:
            row.override.delete()
            return ["settings (forgotten)"]
        changes = {name: self.cleaned_data[name] for name in self.changed_data if name in _OVERRIDES}
        if changes:
            InboxTool.objects.update_or_create(
                inbox_id=row.override.inbox_id, name=row.name, defaults=changes
            )
        with translation.override(None):  # the log is stored, and read in any language
            return [
                f"{self.fields[name].label} ({_describe_value(value)})" for name, value in changes.items()
            ]


def _describe_value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value or "as declared")
