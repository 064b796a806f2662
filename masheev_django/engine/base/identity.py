"""Loads a session and checks that it still stands, from the database each time."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth import SESSION_KEY, get_user_model
from django.contrib.auth.models import AnonymousUser
from django.db import router
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ...errors import Forbidden, NotAuthenticated
from ...models import ApiKey, Conversation, Inbox, Session, Voided
from ...models.session import hash_secret, session_store
from ...tools import ToolContext, Visit
from . import compiled_sql
from .db import write_transaction

_LAST_USED_PRECISION = timedelta(minutes=1)


def password_stamp(user: Any) -> str:
    return str(user.get_session_auth_hash()) if hasattr(user, "get_session_auth_hash") else ""


def load_session(**lookup: Any) -> Session | None:
    """Reads a session with its inbox, user and API key."""
    session = compiled_sql.find(Session, **lookup)
    if session is None or not (inbox := compiled_sql.find(Inbox, pk=session.inbox_id)):
        return None
    session.inbox = inbox
    if session.user_id is not None:
        session.user = load_user(session.user_id)
        if session.user is None:
            return None
    if session.api_key_id is not None:
        session.api_key = compiled_sql.find(ApiKey, pk=session.api_key_id)
        if session.api_key is None:
            return None
    return session


def load_user(user_id: Any) -> Any:
    """Reads a user as a foreign key would, but from the primary database, since a replica may lag."""
    model = get_user_model()
    users = model._base_manager.db_manager(router.db_for_write(model))
    return next(iter(users.filter(pk=user_id)), None)


def lost_access(session: Session) -> Voided | None:
    """Says how the site took the session's access away, if it did. Signing out is not that."""
    if session.user is not None and not session.user.is_active:
        return Voided.USER_DISABLED
    return Voided.KEY_REVOKED if session.api_key and session.api_key.revoked_at else None


def has_ended(session: Session) -> bool:
    """Tells whether a session was ended, or lost its user, password or key.

    Expiry is no part of this: it refuses new input, but a turn that is under way may finish.
    """
    if session.ended or lost_access(session):
        return True
    return session.user is not None and session.password_stamp != password_stamp(session.user)


def is_revoked(session: Session) -> bool:
    """Tells whether a session has ended, or the Django session that signed its visitor in has."""
    if has_ended(session):
        return True
    if session.user is None or not session.ends_with_login:
        return False
    return bool(
        session.django_session.get(SESSION_KEY) != session.user._meta.pk.value_to_string(session.user)
    )


def check_inbox_admits(inbox: Inbox, *, signed_in: bool) -> None:
    if not inbox.enabled:
        raise Forbidden("inbox_off", _("The assistant is switched off."))
    if inbox.sign_in_required and not signed_in:
        raise NotAuthenticated("sign_in_required", _("Please sign in to chat."))


def session_ended() -> NotAuthenticated:
    return NotAuthenticated("session_ended", _("This session has ended. Please open a new one."))


def _admitted(session: Session | None) -> Session:
    if session is None or session.expires_at <= timezone.now() or is_revoked(session):
        raise session_ended()
    check_inbox_admits(session.inbox, signed_in=session.user_id is not None)
    note_key_use(session.api_key)
    return session


def authenticate(token: str) -> Session:
    """Returns the live session that has this token. Raises a `MasheevError` otherwise."""
    return _admitted(load_session(token_hash=hash_secret(token)))


def note_key_use(key: ApiKey | None) -> None:
    """Keeps a key's "last used" true to the minute, without a write for each request."""
    now = timezone.now()
    if key and (key.last_used_at is None or now - key.last_used_at >= _LAST_USED_PRECISION):
        with write_transaction():
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
        key.last_used_at = now


def reauthenticate(session_id: UUID) -> Session:
    """Reads a session again, and raises a `MasheevError` if it no longer stands."""
    return _admitted(load_session(pk=session_id))


def tool_context(session: Session, conversation: Conversation, *, revoked: bool, **call: Any) -> ToolContext:
    """Builds the `ctx` that tools and hooks get."""
    return ToolContext(
        user=session.user or AnonymousUser(),
        session=session_store() if revoked else session.django_session,
        context=conversation.context,
        inbox=session.inbox,
        conversation=conversation,
        visit=Visit(**session.visit),
        **call,
    )


def user_key(user: Any) -> Any:
    """Returns the key of the user's own row. A child model's `pk` may be another user's."""
    return getattr(user, get_user_model()._meta.pk.attname, user.pk)
