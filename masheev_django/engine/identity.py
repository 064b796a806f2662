"""Who a session is, judged afresh from the database each time."""

from importlib import import_module
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.base import SessionBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ..errors import Forbidden, NotAuthenticated
from ..models import Conversation, Inbox, Session
from ..models.session import hash_secret
from ..tools import ToolContext, Visit


def django_session(key: str | None = None) -> SessionBase:
    store: SessionBase = import_module(settings.SESSION_ENGINE).SessionStore(key or None)
    return store


def password_stamp(user: Any) -> str:
    return str(user.get_session_auth_hash()) if hasattr(user, "get_session_auth_hash") else ""


def load_session(**lookup: Any) -> Session | None:
    try:
        return Session.objects.select_related("inbox", "user", "api_key").get(**lookup)
    except Session.DoesNotExist:
        return None


def is_disabled(session: Session) -> bool:
    return session.user is not None and not session.user.is_active


def is_revoked(session: Session) -> bool:
    """Expiry is not revocation: it shuts the doors, but a turn that is under way may finish."""
    if session.ended or is_disabled(session) or (session.api_key and session.api_key.revoked_at):
        return True
    if session.user is None:
        return False
    if session.password_stamp != password_stamp(session.user):
        return True
    if not session.ends_with_login:
        return False
    signed_in_as = django_session(session.django_session_key).get(SESSION_KEY)
    return bool(signed_in_as != session.user._meta.pk.value_to_string(session.user))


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
    return session


def authenticate(token: str) -> Session:
    return _admitted(load_session(token_hash=hash_secret(token)))


def reauthenticate(session_id: UUID) -> Session:
    return _admitted(load_session(pk=session_id))


def tool_context(session: Session, conversation: Conversation, *, revoked: bool, **call: Any) -> ToolContext:
    return ToolContext(
        user=session.user or AnonymousUser(),
        session=django_session(None if revoked else session.django_session_key),
        context=conversation.context,
        inbox=session.inbox,
        conversation=conversation,
        visit=Visit(**session.visit),
        **call,
    )
