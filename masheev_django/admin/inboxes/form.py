"""The form that saves an inbox's settings and its tool table together."""

import json
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from ... import engine
from ...conf import config, limits
from ...models import Inbox, InboxTool
from ...tools import registry
from ..shared.formatting import number
from ..shared.forms import (
    LinesField,
    TextField,
    clean_client_tool_name,
    clean_email,
    clean_host,
    clean_origin,
    split_words,
    textarea,
)
from ..shared.stale_forms import ChangedFieldsForm
from .desk_fields import OfficeHoursField, SiteAddressField, TimeZoneField
from .tool_table import ToolForm, tool_rows

_TOKENS_PER_MESSAGE = 1000  # a short one, with its answer and some history
_TOKENS_PER_TOOL = 15  # the keys around its name, description and parameters


class InboxForm(ChangedFieldsForm):
    model = forms.ChoiceField(label=_("Model"), help_text=_("Developers add models in the site's settings."))
    accent_color = forms.CharField(label=_("Accent colour"), required=False, help_text=_("Such as #1a73e8."))
    questions = LinesField(label=_("Suggested questions"), help_text=_("One to a line."))
    image_hosts = LinesField(
        clean_host, label=_("Image hosts"), help_text=_("Hosts whose images answers may show, one to a line.")
    )
    allowed_origins = LinesField(
        clean_origin,
        label=_("Allowed origins"),
        help_text=_("Other sites that may embed it, one to a line, such as https://shop.example."),
    )
    notify_emails = LinesField(
        clean_email,
        label=_("Addresses to notify"),
        help_text=_("Mailed when a request or a handoff waits, or the budget runs low or refuses someone."),
    )
    office_hours = OfficeHoursField()
    time_zone = TimeZoneField()
    site_url = SiteAddressField()
    list_client_tools = LinesField(
        clean_client_tool_name,
        label=_("Switch on by name"),
        help_text=_("Client tools that no page has offered yet, one to a line."),
    )

    class Meta:
        field_classes = {"instructions": TextField, "greeting": TextField}
        widgets = {"instructions": textarea(7), "greeting": textarea(2)}
        help_texts = {
            "slug": _("Pages and programs name the inbox by this. It cannot be changed later."),
            "client_tools": _("Which tools a page or a program may bring along and run itself."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["model"].choices = self._model_choices()  # type: ignore[attr-defined]
        for name in self.fields.keys() & {"tokens_per_day", "tool_calls_per_turn"}:
            default = getattr(limits(), name)
            self.fields[name].help_text = (
                gettext("Empty means the site's default, which is no limit.")
                if default is None
                else gettext("Empty means the site's default, which is %(limit)s.")
                % {"limit": number(default)}
            )
        if isinstance(hours := self.fields.get("office_hours"), OfficeHoursField):
            hours.show_reading(self.instance.office_hours)
        if isinstance(zones := self.fields.get("time_zone"), TimeZoneField):
            zones.offer_zones(self.instance.time_zone)
        rows = tool_rows(self.instance) if self.instance.pk else []
        self.tool_forms = [ToolForm(row, self.data) for row in rows]
        if field := self.fields.get("tokens_per_day"):
            field.help_text = " ".join(
                [str(field.help_text), gettext("0 refuses every message."), self._share_in_words()]
            )

    def _share_in_words(self) -> str:
        rule = gettext("One visitor may use a sixth at once, and more as the day goes on.")
        if not (budget := engine.daily_tokens(self.instance)):
            return rule
        share = int(engine.first_share(budget))
        chats = share // (self._fixed_tokens(self.instance.instructions) + _TOKENS_PER_MESSAGE) + 1
        example = ngettext(
            "Of %(budget)s that is %(share)s tokens: about %(count)s short question "
            "with nothing cached, and fewer in a long conversation.",
            "Of %(budget)s that is %(share)s tokens: about %(count)s short questions "
            "with nothing cached, and fewer in a long conversation.",
            chats,
        ) % {"budget": number(budget), "share": number(share), "count": number(chats)}
        return f"{rule} {example}"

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
            choices.setdefault(
                self.instance.model,
                gettext("%(alias)s (missing from the settings)") % {"alias": self.instance.model},
            )
        return list(choices.items())

    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        if Inbox.objects.filter(slug__iexact=slug).exists():  # pages may write it in any case
            raise ValidationError(gettext("Another inbox has this slug."))
        return slug

    def clean_attachments_allowed(self) -> bool:
        allowed: bool = self.cleaned_data["attachments_allowed"]
        if (
            allowed
            and "attachments_allowed" in self.changed_data
            and (advice := engine.missing_for_attachments())
        ):
            raise ValidationError(advice)
        return allowed

    def clean_accent_color(self) -> str:
        digits: str = self.cleaned_data["accent_color"].removeprefix("#").lower()
        if re.fullmatch("[0-9a-f]{3}", digits):
            digits = "".join(digit * 2 for digit in digits)
        return digits and f"#{digits}"

    def clean_privacy_url(self) -> str:
        link: str = self.cleaned_data["privacy_url"]
        if link and not link.startswith("/"):
            message = gettext("Write a path such as /privacy/, or an address that starts with https://.")
            URLValidator(["http", "https"], message=message)(link)
        return link

    def clean(self) -> None:
        super().clean()
        if wrong := [form.row.name for form in self.tool_forms if form.errors]:
            message = gettext("Check the settings of %(tools)s in the table of tools.")
            raise ValidationError(message % {"tools": ", ".join(wrong)})
        if budget := self.cleaned_data.get("tokens_per_day"):
            least = engine.least_budget(self._fixed_tokens(self.cleaned_data.get("instructions", "")))
            if budget < least:
                advice = gettext(
                    "With these instructions and tools, answering a message needs at least %(least)s."
                )
                self.add_error("tokens_per_day", advice % {"least": number(least)})

    def origins_given_a_scheme(self) -> list[str]:
        """Returns the allowed origins that were typed without a scheme, as they are stored."""
        typed = (
            split_words(self.data.get("allowed_origins", ""))
            if "allowed_origins" in self.changed_data
            else []
        )
        return [clean_origin(text) for text in typed if "://" not in text]

    def save_tools(self) -> list[tuple[str, list[str]]]:
        """Saves the tool table, and returns each changed tool's name and what changed."""
        changes = [(form.row.name, form.save()) for form in self.tool_forms if form.is_bound]
        for name in self.cleaned_data.get("list_client_tools", ()):
            InboxTool.objects.update_or_create(
                inbox=self.instance, name=name, defaults={"enabled": True, "listed": True}
            )
            changes.append((name, ["switch (on)"]))
        return [(name, changed) for name, changed in changes if changed]
