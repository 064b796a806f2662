"""Opens, changes and ends sessions."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.backends.base import SessionBase
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Exists, OuterRef, Q
from django.urls import get_script_prefix
from django.utils import timezone, translation

from ... import compat
from ...errors import NotAuthenticated, NotFound
from ...models import ApiKey, Approval, Conversation, Inbox, Message, Role, Session
from ...models.session import hash_secret, session_store
from ...text import storable, storable_json
from ...tools import API_KEY, IN_PROCESS, Visit
from ..attachments.sending import transfer_attachments
from ..base import identity
from ..base.db import after_commit, connection, one_commit_on_sqlite, write_queue, write_transaction
from ..base.db_queue import Payer
from ..base.hub import hub
from ..limits import rates
from ..limits.payers import payer_for
from ..state import outcomes
from ..state.calls import abandon_call
from ..state.transition import transition
from ..toolsets.client import record_client_tools, session_tools
from .cookies import forget_cookies
from .desk.contact import end_guest_links
from .page_instructions import checked_instructions, read_instructions
from .withdrawal import withdraw

_ANONYMOUS_LIFETIME = timedelta(days=30)  # its token is all that keeps an anonymous visitor's conversations
_SIGNED_IN_LIFETIME = timedelta(hours=12)
_WOKEN_AT_LOGOUT = 10  # conversations
_IN_USE = timedelta(minutes=30)  # after that, whoever signs in may be someone else at the same browser


@dataclass(slots=True)
class Caller:
    """Whoever asks for a session, as a door has identified them."""

    visit: Visit
    user: Any = None
    api_key: ApiKey | None = None
    context: dict[str, Any] = field(default_factory=dict)
    django_session_key: str = ""
    django_session: SessionBase | None = None  # in process: saved first, or made if there is none
    ends_with_login: bool = False
    credentials_expire_at: datetime | None = None

    def reload_django_session(self) -> None:
        """Lets the site's code read what a tool saved, instead of later saving over it."""
        if self.django_session is not None and self.django_session.session_key:
            compat.forget_session_values(self.django_session)

    def save_django_session(self) -> None:
        if self.django_session is not None and self.django_session.modified:
            self.django_session.save()


def in_process_caller(
    user: Any, context: dict[str, Any] | None, session: SessionBase | None, origin: str
) -> Caller:
    """Describes the site's own code, acting as `user` in the active language and time zone."""
    address = urlsplit(origin if "//" in origin else f"//{origin}")
    visit = Visit(
        host=address.netloc,
        secure=address.scheme == "https",
        language=translation.get_language() or "",
        time_zone=timezone.get_current_timezone_name(),
        script_name=get_script_prefix(),
        authenticator=IN_PROCESS,
    )
    signed_in = user is not None and user.is_authenticated
    return Caller(visit, user if signed_in else None, context=context or {}, django_session=session)


def find_inbox(slug: str) -> Inbox:
    slug = storable(slug).strip()
    inbox = Inbox.objects.filter(slug=slug).first() or Inbox.objects.filter(slug__iexact=slug).first()
    if inbox is None:
        raise NotFound("unknown_inbox", f"There is no inbox {slug[:50]!r}. Inboxes are made in the admin.")
    return inbox


def find_api_key(secret: str) -> ApiKey:
    key = ApiKey.objects.select_related("user", "inbox").filter(key_hash=hash_secret(secret)).first()
    if key is None or key.revoked_at or not key.user.is_active:
        raise NotAuthenticated("bad_credentials", "This API key is wrong or has been revoked.")
    identity.note_key_use(key)
    return key


def user_visitor(user: Any) -> str:
    return f"user:{identity.user_key(user)}"


def payer_of_caller(caller: Caller) -> Payer:
    """Says whose work the opening of a session is. A guest is not known yet, and so counts as new."""
    visitor = user_visitor(caller.user) if caller.user else f"arriving:{secrets.token_hex(8)}"
    return payer_for(visitor, asdict(caller.visit), is_guest=caller.user is None)


def open_session(
    inbox: Inbox,
    caller: Caller,
    *,
    tools: list[dict[str, Any]] | None = None,
    instructions: str | None = None,
    signed_instructions: str | None = None,
    previous_token: str | None = None,
    page_origin: str = "",
) -> tuple[Session, str]:
    """Stores a new session, and returns it with its token, which is not stored."""
    if caller.api_key and caller.api_key.inbox_id != inbox.pk:
        raise NotAuthenticated("bad_credentials", f"This API key is not for the inbox {inbox.slug!r}.")
    identity.check_inbox_admits(inbox, signed_in=caller.user is not None)
    token = Session.PREFIX + secrets.token_urlsafe(32)
    session = _build(inbox, caller, token_hash=hash_secret(token))
    session.tools = session_tools(tools or [])
    session.page_origin = page_origin
    session.page_instructions = checked_instructions(instructions)
    session.signed_instructions = (
        read_instructions(inbox.slug, signed_instructions) if signed_instructions else ""
    )

    earlier_visitor = _anonymous_visitor(previous_token)
    if caller.user is None:
        session.visitor = earlier_visitor or f"anonymous:{secrets.token_hex(16)}"
    if caller.visit.authenticator == IN_PROCESS:
        session.django_session_key = _saved_key(caller.django_session)
    with one_commit_on_sqlite():
        if caller.visit.authenticator not in (API_KEY, IN_PROCESS):
            if caller.user is None and not earlier_visitor:
                rates.count_new_visitor(caller.visit.address)
            else:
                rates.count_session(session.visitor)
        _store(session)
    if caller.user is not None and earlier_visitor:
        _transfer_conversations(earlier_visitor, session)
    return session, token


def shared_key_session(caller: Caller) -> Session:
    """Returns the session that all of an API key's requests share, for protocols that open none."""
    assert caller.api_key is not None
    identity.check_inbox_admits(caller.api_key.inbox, signed_in=True)
    session = _build(caller.api_key.inbox, caller, token_hash=secrets.token_hex(32))
    shared = {
        name: getattr(session, name) for name in ("visitor", "api_key", "context_key", "password_stamp")
    }
    if (
        existing := Session.objects.filter(**shared, shared_by_key=True, visit=session.visit)
        .order_by("pk")
        .first()
    ):
        session.pk, session.token_hash = existing.pk, existing.token_hash
        if existing.expires_at > session.expires_at - timedelta(hours=1):
            return session
    session.shared_by_key = True
    _store(session, is_new=existing is None)
    return session


def save_in_write_queue(save: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    with write_queue(connection()):
        save(*args, **kwargs)


def create_django_session(session: Session, store: SessionBase) -> None:
    with one_commit_on_sqlite():
        store.create()
        if store.session_key:
            session.django_session_key = store.session_key
            stored = {name: getattr(session, name) for name in ("encrypted_session_key", "session_key_hash")}
            Session.objects.filter(pk=session.pk).update(**stored)


def update_tools(session: Session, definitions: list[dict[str, Any]]) -> None:
    session.tools = session_tools(definitions)
    rates.count_small_action(session.visitor)
    with write_transaction():
        Session.objects.filter(pk=session.pk).update(tools=session.tools)
    record_client_tools(session.inbox, session.tools)


def end_at_logout(*, request: Any, user: Any, **kwargs: Any) -> None:
    """Ends a user's sessions on `user_logged_out`. A Django session in a cookie cannot be flushed."""
    if user is None:
        return
    sessions = Session.objects.filter(visitor=user_visitor(user), ends_with_login=True)
    if not settings.SESSION_ENGINE.endswith("signed_cookies"):
        sessions = sessions.filter(session_key_hash=hash_secret(request.session.session_key or ""))
    if sessions.update(ended=True):
        forget_cookies(sessions)
        after_commit(hub.note_revocation)
        # Their other tabs must stop showing the chat. A page also asks for itself, but less often.
        latest = Conversation.objects.filter(visitor=user_visitor(user)).order_by("-updated_at")
        for conversation_id in latest.values_list("pk", flat=True)[:_WOKEN_AT_LOGOUT]:
            for notify in (hub.notify, hub.notify_other_processes):
                after_commit(partial(notify, conversation_id))


def was_signed_out(token: str) -> bool:
    """Tells whether a session's user ended it by signing out, and it did not merely expire."""
    return Session.objects.filter(token_hash=hash_secret(token), ends_with_login=True, ended=True).exists()


def check_not_signed_out(session_id: UUID) -> None:
    """Lets a page whose login has gone tell an expiry, after which a draft is kept, from a sign-out."""
    if not Session.objects.filter(pk=session_id, ends_with_login=True, ended=False).exists():
        raise NotFound("unknown_session", "Its user has signed out, or there is no such session.")


def _saved_key(store: SessionBase | None) -> str:
    if store is None and not apps.is_installed("django.contrib.sessions"):
        return ""
    store = session_store() if store is None else store
    if store.modified or store.session_key is None:
        store.save()
    return store.session_key or ""


def _anonymous_visitor(token: str | None) -> str | None:
    if not token:
        return None
    live = Session.objects.filter(user=None, ended=False, expires_at__gt=timezone.now())
    return live.filter(token_hash=hash_secret(token)).values_list("visitor", flat=True).first()


def unsaved_session(inbox: Inbox, caller: Caller) -> Session:
    return _build(inbox, caller, token_hash="")


def _build(inbox: Inbox, caller: Caller, *, token_hash: str) -> Session:
    user = caller.user
    context = json.dumps(caller.context, cls=DjangoJSONEncoder, sort_keys=True)
    expires_at = timezone.now() + (_ANONYMOUS_LIFETIME if user is None else _SIGNED_IN_LIFETIME)
    session = Session(
        token_hash=token_hash,
        inbox=inbox,
        visitor="" if user is None else user_visitor(user),
        user=user,
        api_key=caller.api_key,
        password_stamp=identity.password_stamp(user),
        ends_with_login=caller.ends_with_login,
        visit=asdict(caller.visit),
        context=storable_json(json.loads(context)),
        context_key=hash_secret(context) if caller.context else "",
        expires_at=min(expires_at, caller.credentials_expire_at or expires_at),
    )
    session.django_session_key = caller.django_session_key
    return session


def _store(session: Session, *, is_new: bool = True) -> None:
    with write_transaction():
        session.save(force_insert=is_new)
    record_client_tools(session.inbox, session.tools)


def _transfer_conversations(anonymous_visitor: str, session: Session) -> None:
    """Gives the user the conversations that are in use. The rest stay the guest's, whose sessions end."""
    theirs, since = Conversation.objects.filter(visitor=anonymous_visitor), timezone.now() - _IN_USE
    # Not `updated_at`, which staff and deadlines move too.
    written = Message.objects.filter(conversation=OuterRef("pk"), role=Role.USER, created_at__gte=since)
    in_use = set(theirs.filter(Q(created_at__gte=since) | Exists(written)).values_list("pk", flat=True))
    for conversation_id in in_use.union(theirs.filter(open_call_count__gt=0).values_list("pk", flat=True)):
        with suppress(NotFound), transition(conversation_id) as t:
            conversation = t.conversation
            if conversation.visitor != anonymous_visitor:
                continue
            if conversation_id not in in_use:
                withdraw(t, t.open_calls, outcomes.SIGNED_OUT)
                continue
            for call in t.open_calls:
                t.turn.superseded |= not call.detached
                abandon_call(t, call, outcomes.SIGNED_IN)
            conversation.client_key = None  # the name belonged to the anonymous visitor
            conversation.visitor, conversation.user_id = session.visitor, session.user_id
    # Last, so that the old token can finish the job if this process dies above.
    with write_transaction():
        moved = Approval.objects.filter(visitor=anonymous_visitor, conversation__visitor=session.visitor)
        end_guest_links(anonymous_visitor, session.user, in_use)
        moved.update(visitor=session.visitor, user=session.user)
        Session.objects.filter(visitor=anonymous_visitor).update(ended=True)
        transfer_attachments(anonymous_visitor, session, _IN_USE)
        forget_cookies(Session.objects.filter(visitor=anonymous_visitor))
    after_commit(hub.note_revocation)
