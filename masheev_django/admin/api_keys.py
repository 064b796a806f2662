"""The admin pages that issue and revoke API keys."""

import secrets
import time
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_permission_codename
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from .. import engine
from ..models import ApiKey, Counter
from .shared.base import READ, WRITE, OperatorAdmin, operator, require
from .shared.formatting import badge
from .shared.forms import find_user
from .shared.scope import InboxFilter, visible_inboxes

_REMEMBER_FORM_SECONDS = 30 * 86400


def _manages_users(issuer: Any) -> bool:
    opts = issuer._meta
    return bool(issuer.has_perm(f"{opts.app_label}.{get_permission_codename('change', opts)}"))


def _has_more_permissions(user: Any, issuer: Any) -> bool:
    if getattr(issuer, "is_superuser", False):
        return False
    if getattr(user, "is_superuser", False) or not hasattr(user, "get_all_permissions"):
        return True
    return not issuer.has_perms(user.get_all_permissions())


class NewKeyForm(forms.ModelForm):  # type: ignore[type-arg]
    """Issues a key for a user whom the issuer may act as."""

    issuer: Any
    acts_as = forms.CharField(
        label=_("Acts as"), help_text=_("A username. Tools treat whoever holds the key as this user.")
    )
    form_id = forms.SlugField(label="", widget=forms.HiddenInput, required=False, max_length=64)

    class Meta:
        help_texts = {"name": _("What the key is for.")}

    def clean_acts_as(self) -> Any:
        name = self.cleaned_data["acts_as"]
        user = find_user(name)
        if user == self.issuer:
            return user
        # Even a user with no permissions has rights, such as over their own orders.
        if not _manages_users(self.issuer):
            raise ValidationError(
                gettext("You can make keys only for yourself, unless you may change users.")
            )
        if user is None or not user.is_active:
            raise ValidationError(gettext("There is no active user “%(name)s”.") % {"name": name})
        if _has_more_permissions(user, self.issuer):
            raise ValidationError(gettext("That user has permissions that you do not have."))
        return user


class AlreadyIssued(Exception):
    """The same form was sent again, by a reload or a second click."""


def _spend_form(form_id: str) -> None:
    """Lets one form make one key. The mark commits with the key, and a second request waits for it."""
    until = {"value": 1, "expires": int(time.time()) + _REMEMBER_FORM_SECONDS}
    if form_id and not Counter.objects.get_or_create(key=f"key-form:{form_id}", defaults=until)[1]:
        raise AlreadyIssued


class ApiKeyAdmin(OperatorAdmin[ApiKey]):
    actions = None
    list_display = ["label", "hint", "inbox", "user", "state", "last_used_at"]
    list_filter = [InboxFilter]
    list_select_related = ["inbox", "user"]
    ordering = ["-created_at"]
    search_fields = ["name", "hint"]

    @admin.display(description=_("key"), ordering="name")
    def label(self, key: ApiKey) -> str:
        return str(key)

    @admin.display(description=_("state"))
    def state(self, key: ApiKey) -> str:
        if key.revoked_at:
            return badge("plain", gettext("Revoked"))
        if not key.user.is_active:
            return badge("bad", gettext("Refused: its user is disabled"))
        return badge("good", gettext("Active"))

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[Any]:
        return (
            ["name", *self.get_readonly_fields(request, obj)]
            if obj
            else ["name", "inbox", "acts_as", "form_id"]
        )

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        return ["state", "hint", "inbox", "user", "created_at", "last_used_at", "revoked_at"] if obj else []

    def get_form(
        self, request: HttpRequest, obj: ApiKey | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if obj:
            return super().get_form(request, obj, change, **kwargs)
        inbox = forms.ModelChoiceField(visible_inboxes(request), empty_label=None, label=gettext("Inbox"))
        form = type("NewKeyForm", (NewKeyForm,), {"issuer": request.user, "inbox": inbox})
        return super().get_form(request, obj, change, **{**kwargs, "form": form})

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        one_button = {"show_save_and_continue": False, "show_save_and_add_another": False}
        try:
            return super().add_view(request, form_url, one_button | (extra_context or {}))
        except AlreadyIssued:
            message = gettext(
                "That form has made its key already, and a key is shown only once. "
                "If you did not copy it, revoke it and make another."
            )
            self.message_user(request, message, messages.WARNING)
            return redirect(
                self.url("apikey_changelist" if self.has_view_permission(request) else "apikey_add")
            )

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {
            "inbox": request.GET.get("inbox"),
            "acts_as": operator(request).get_username(),
            "form_id": secrets.token_hex(16),
        }

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> ApiKey:
        key: ApiKey = super().save_form(request, form, change)
        if not change:
            _spend_form(form.cleaned_data.get("form_id", ""))
            key, secret = ApiKey.issue(name=key.name, inbox=key.inbox, user=form.cleaned_data["acts_as"])
            vars(key)["secret"] = secret
        return key

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        obj.save(update_fields=["name"])  # a full save could undo a revocation made meanwhile

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: Any = None) -> HttpResponse:
        """Shows the new secret once. A redirect would have to keep it in a cookie or the session."""
        return self.render(request, "apikey/issued", gettext("Your new API key"), key=obj)

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("<object_id>/revoke/", self.revoke, READ + WRITE)]

    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        require(self.has_change_permission(request))
        key = self.find(request, object_id)
        if request.method != "POST":
            return self.render(request, "apikey/revoke", gettext("Revoke this key?"), key, key=key)
        if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
            self.log_change(request, key, gettext("Revoked."))
        engine.run_command(engine.cancel_requests_of_key, key)
        self.message_user(
            request,
            gettext("The key “%(key)s” is revoked, and nothing that it asked for can be approved.")
            % {"key": key},
            messages.SUCCESS,
        )
        return redirect(self.url("apikey_changelist"))
