"""The form that saves an inbox's settings and its tool table together."""

import json
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.template.defaultfilters import pluralize

from ... import engine
from ...conf import config, limits
from ...models import Inbox, InboxTool
from ...tools import registry
from ..shared.forms import (
    LinesField,
    TextField,
    clean_client_tool_name,
    clean_email,
    clean_host,
    clean_origin,
    textarea,
)
from .tool_table import ToolForm, tool_rows

_TOKENS_PER_MESSAGE = 1000  # a short one, with its answer and some history
_TOKENS_PER_TOOL = 15  # the keys around its name, description and parameters


class InboxForm(forms.ModelForm):  # type: ignore[type-arg]
    model = forms.ChoiceField(help_text="Developers add models in the site's settings.")
    accent_color = forms.CharField(label="Accent colour", required=False, help_text="Such as #1a73e8.")
    questions = LinesField(label="Suggested questions", help_text="One to a line.")
    image_hosts = LinesField(clean_host, help_text="Hosts whose images answers may show, one to a line.")
    allowed_origins = LinesField(
        clean_origin, help_text="Other sites that may embed it, one to a line, such as https://shop.example."
    )
    notify_emails = LinesField(
        clean_email,
        label="Addresses to notify",
        help_text="Mailed when a request or a handoff waits, or the budget runs low or refuses someone.",
    )
    list_client_tools = LinesField(
        clean_client_tool_name,
        label="Switch on by name",
        help_text="Client tools that no page has offered yet, one to a line.",
    )

    class Meta:
        field_classes = {"instructions": TextField, "greeting": TextField}
        widgets = {"instructions": textarea(7), "greeting": textarea(2)}
        help_texts = {
            "slug": "Pages and programs name the inbox by this. It cannot be changed later.",
            "client_tools": "Which tools a page or a program may bring along and run itself.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["model"].choices = self._model_choices()  # type: ignore[attr-defined]
        for name in self.fields.keys() & {"tokens_per_day", "tool_calls_per_turn"}:
            default = getattr(limits(), name)
            self.fields[name].help_text = "Empty means the site's default, which is " + (
                "no limit." if default is None else f"{default:,}."
            )
        rows = tool_rows(self.instance) if self.instance.pk else []
        self.tool_forms = [ToolForm(row, self.data) for row in rows]
        if field := self.fields.get("tokens_per_day"):
            field.help_text = f"{field.help_text} 0 refuses every message. {self._share_in_words()}"

    def _share_in_words(self) -> str:
        rule = "One visitor may use a sixth at once, and more as the day goes on."
        if not (budget := engine.daily_tokens(self.instance)):
            return rule
        share = int(engine.first_share(budget))
        chats = share // (self._fixed_tokens(self.instance.instructions) + _TOKENS_PER_MESSAGE) + 1
        return (
            f"{rule} Of {budget:,} that is {share:,} tokens: about {chats:,} short "
            f"question{pluralize(chats)} with nothing cached, and fewer in a long conversation."
        )

    def _fixed_tokens(self, instructions: str) -> int:
        """Estimates what every request holds: the instructions, and the server tools that are on."""
        tokens = engine.estimate_tokens(instructions)
        for form in self.tool_forms:
            row = form.row
            is_on = form["enabled"].value() if form.is_bound else row.is_on
            if is_on and (tool := registry.get(row.name)) and not row.note:
                spec = [row.name, row.override.description or row.description, tool.parameters]
                tokens += engine.estimate_tokens(json.dumps(spec, default=str)) + _TOKENS_PER_TOOL
        return tokens

    def _model_choices(self) -> list[tuple[str, str]]:
        choices = {alias: f"{alias} ({m.model or m.provider})" for alias, m in config().models.items()}
        if self.instance.pk or not choices:
            choices.setdefault(self.instance.model, f"{self.instance.model} (missing from the settings)")
        return list(choices.items())

    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        if Inbox.objects.filter(slug__iexact=slug).exists():  # pages may write it in any case
            raise ValidationError("Another inbox has this slug.")
        return slug

    def clean_accent_color(self) -> str:
        digits: str = self.cleaned_data["accent_color"].removeprefix("#").lower()
        if re.fullmatch("[0-9a-f]{3}", digits):
            digits = "".join(digit * 2 for digit in digits)
        return digits and f"#{digits}"

    def clean_privacy_url(self) -> str:
        link: str = self.cleaned_data["privacy_url"]
        if link and not link.startswith("/"):
            message = "Write a path such as /privacy/, or an address that starts with https://."
            URLValidator(["http", "https"], message=message)(link)
        return link

    def clean(self) -> None:
        super().clean()
        if wrong := [form.row.name for form in self.tool_forms if form.errors]:
            raise ValidationError(f"Check the settings of {', '.join(wrong)} in the table of tools.")
        if budget := self.cleaned_data.get("tokens_per_day"):
            least = engine.least_budget(self._fixed_tokens(self.cleaned_data.get("instructions", "")))
            if budget < least:
                advice = f"With these instructions and tools, answering a message needs at least {least:,}."
                self.add_error("tokens_per_day", advice)

    def save_tools(self) -> list[tuple[str, list[str]]]:
        """Saves the tool table, and returns each changed tool's name and what changed."""
        changes = [(form.row.name, form.save()) for form in self.tool_forms if form.is_bound]
        for name in self.cleaned_data.get("list_client_tools", ()):
            InboxTool.objects.update_or_create(
                inbox=self.instance, name=name, defaults={"enabled": True, "listed": True}
            )
            changes.append((name, ["switch (on)"]))
        return [(name, changed) for name, changed in changes if changed]
