import hashlib
import secrets
import uuid
from functools import cached_property
from importlib import import_module
from typing import Any, Self

from django.conf import settings
from django.contrib.sessions.backends.base import SessionBase
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from .base import PrimaryManager, translated_names
from .encryption import decrypt, encrypt


def hash_secret(secret: str) -> str:
    """Secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def session_store(key: str | None = None) -> SessionBase:
    """A Django session, which loads when it is first read."""
    store: SessionBase = import_module(settings.SESSION_ENGINE).SessionStore(key or None)
    return store


@translated_names(
    _("API key"),
    _("API keys"),
    inbox=_("inbox"),
    user=_("user"),
    name=_("name"),
    created_at=_("created at"),
    last_used_at=_("last used at"),
    revoked_at=_("revoked at"),
)
class ApiKey(models.Model):
    """Lets a program act as one user in one inbox."""

    PREFIX = "mshk_"

    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="api_keys")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100, blank=True)
    key_hash = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("starts with"), max_length=12, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    objects = PrimaryManager["ApiKey"]()

    class Meta:
        verbose_name = _("API key")

    def __str__(self) -> str:
        return self.name or f"{self.hint}…"

    @classmethod
    def issue(cls, **fields: Any) -> tuple[Self, str]:
        """Stores a new key, and returns it with its secret, which cannot be read again."""
        secret = cls.PREFIX + secrets.token_urlsafe(32)
        key = cls(key_hash=hash_secret(secret), hint=secret[:10], **fields)
        key.save()
        return key, secret


class Session(models.Model):
    """One page or program, with its client tools."""

    PREFIX = "mshs_"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    token_hash = models.CharField(max_length=64, unique=True)
    inbox = models.ForeignKey("Inbox", models.CASCADE, related_name="+")
    visitor = models.CharField(max_length=255, db_index=True)  # "user:<pk>" or "anonymous:<random>"
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    api_key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="sessions")
    shared_by_key = models.BooleanField(default=False)  # all of its key's requests use it; it has no token
    password_stamp = models.CharField(max_length=128, blank=True)
    encrypted_session_key = models.TextField(blank=True)  # read `django_session_key`
    session_key_hash = models.CharField(max_length=64, blank=True)  # by which signing out finds it
    ends_with_login = models.BooleanField(default=False)
    visit = models.JSONField(default=dict)  # a `tools.Visit`
    context = models.JSONField(default=dict)
    context_key = models.CharField(max_length=64, blank=True)
    tools = models.JSONField(default=list)
    page_origin = models.CharField(max_length=300, blank=True)  # of a page that can run the page tools
    page_instructions = models.TextField(blank=True)
    signed_instructions = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(db_index=True)
    ended = models.BooleanField(default=False)

    objects = PrimaryManager["Session"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)

    @property
    def django_session_key(self) -> str:
        """It is the visitor's login, so it is stored encrypted."""
        return decrypt(self.encrypted_session_key, purpose="session key")

    @django_session_key.setter
    def django_session_key(self, key: str) -> None:
        self.encrypted_session_key = encrypt(key, purpose="session key")
        self.session_key_hash = key and hash_secret(key)

    @cached_property
    def django_session(self) -> SessionBase:
        return session_store(self.django_session_key)
