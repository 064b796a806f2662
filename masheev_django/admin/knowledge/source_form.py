"""The fields that every operator's source has: its inbox, who may read it, and for which tenant."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ...conf import config
from ...models import Inbox, Readers
from ...models.knowledge import OperatorSource
from ...text import storable_json
from ..shared.base import operator_context
from ..shared.formatting import as_text
from ..shared.scope import visible_inboxes

logger = logging.getLogger("masheev")

Tenant = Mapping[str, Any]
_ALL, _OTHER = "all", "other"
_PAIRS = r"[^=,]*[^=,\s][^=,]*=[^,]*[^,\s][^,]*(,[^=,]*[^=,\s][^=,]*=[^,]*[^,\s][^,]*)*"


def tenant_in_words(tenant: Tenant) -> str:
    return ", ".join(f"{as_text(name)} = {as_text(value)}" for name, value in tenant.items())


def tenants_of(source: OperatorSource) -> str:
    if source.tenant:
        return tenant_in_words(source.tenant)
    return (
        gettext("All tenants")
        if source.all_tenants
        else gettext("No tenant is chosen, so nobody may read it")
    )


def tenant_key(tenant: Tenant) -> str:
    """Is equal for tenants that match the same visitors, since values are compared as text."""
    return json.dumps({name: str(value) for name, value in tenant.items()}, sort_keys=True)


def asks_for_tenant(source: OperatorSource | None) -> bool:
    return config().context is not None or bool(source and source.tenant)


def audience_fields(source: OperatorSource | None) -> list[str]:
    return ["readers", *(["for_tenant", "other_tenant"] if asks_for_tenant(source) else [])]


def own_tenant(request: HttpRequest) -> Tenant | None:
    """Returns the operator's context as a visitor's is stored, or `None` if the site cannot give one."""
    try:
        context = operator_context(request) or {}
    except Exception:  # the admin may be on a host that belongs to no tenant
        logger.warning("MASHEEV['CONTEXT'] failed for an operator's request.", exc_info=True)
        return None
    return dict(storable_json(json.loads(json.dumps(context, cls=DjangoJSONEncoder))))


class SourceForm(forms.ModelForm):  # type: ignore[type-arg]
    """Neither the readers nor the tenant has a default, since a wrong one would be a leak."""

    request: HttpRequest

    inbox = forms.ModelChoiceField(Inbox.objects.none(), label=_("Inbox"))
    readers = forms.ChoiceField(label=_("Who may read it"), choices=Readers.choices, widget=forms.RadioSelect)
    for_tenant = forms.ChoiceField(label=_("For which tenant"), widget=forms.RadioSelect)
    other_tenant = forms.CharField(label=_("Another tenant"), required=False, max_length=1000)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(field := self.fields.get("inbox"), forms.ModelChoiceField):
            field.queryset = inboxes = visible_inboxes(self.request)
            if len(inboxes) == 1:
                field.empty_label = None
        if asks_for_tenant(self.instance):
            self._offer_tenants()
        else:
            del self.fields["for_tenant"], self.fields["other_tenant"]
        # Sent back with the form, so that a page left open cannot undo a colleague's restriction.
        self._guarded = (
            self.fields.keys() & {"readers", "for_tenant", "published"} if self.instance.pk else ()
        )
        for name in self._guarded:
            self.fields[name].show_hidden_initial = not self.is_bound or f"initial-{name}" in self.data

    def suggested_tenants(self) -> list[Tenant]:
        return []

    def _offer_tenants(self) -> None:
        self._own = own = own_tenant(self.request) or {}
        known = [own, self.instance.tenant, *self.suggested_tenants()]
        self._tenants = {tenant_key(tenant): tenant for tenant in known if tenant}
        only, only_own = gettext("Only %(tenant)s"), gettext("Only %(tenant)s (your own)")
        named = [
            (key, (only_own if key == tenant_key(own) else only) % {"tenant": tenant_in_words(tenant)})
            for key, tenant in self._tenants.items()
        ]
        choices = [*named, (_OTHER, gettext("Another tenant")), (_ALL, gettext("All tenants"))]
        self.fields["for_tenant"].choices = choices  # type: ignore[attr-defined]
        if self.instance.tenant or self.instance.all_tenants:
            self.initial["for_tenant"] = tenant_key(self.instance.tenant) if self.instance.tenant else _ALL
        other = self.fields["other_tenant"]
        other.help_text = gettext(
            "Values that a visitor's context must have, as name = value, with commas between."
        )
        # The browser checks it first, since a refused form forgets the files that were chosen.
        other.widget.attrs |= {
            "class": "vTextField",
            "placeholder": tenant_in_words(own) or "tenant = acme",
            "pattern": rf"{_PAIRS}|[^=]*[^=\s][^=]*" if len(own) == 1 else _PAIRS,
        }

    def _typed_tenant(self) -> Tenant:
        text = self.cleaned_data.get("other_tenant", "")
        if "=" not in text and len(self._own) == 1:
            pairs = [(*self._own, "=", text)]
        else:
            pairs = [pair.partition("=") for pair in text.split(",")]
        tenant = {name.strip(): value.strip() for name, _, value in pairs}
        if not all(name and value for name, value in tenant.items()):
            raise ValidationError(
                {"other_tenant": gettext("Write the tenant as name = value, such as tenant = acme.")}
            )
        return tenant

    def _is_untouched(self, name: str) -> bool:
        return name in self._guarded and name not in self.changed_data

    def clean(self) -> None:
        super().clean()
        for name in ("readers", "published"):
            if self._is_untouched(name):
                self.cleaned_data[name] = getattr(self.instance, name)
        choice = self.cleaned_data.get("for_tenant")
        if choice and not self._is_untouched("for_tenant"):
            self.instance.all_tenants = choice == _ALL
            self.instance.tenant = self._typed_tenant() if choice == _OTHER else self._tenants.get(choice, {})
