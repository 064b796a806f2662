"""Stores the cookies of view tools, encrypted.

Each page has a session of its own, and a turn outlives its page. So the sessions of one browser share a jar.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from ...models import CookieJar, Session
from ...models.encryption import decrypt, encrypt
from ...models.session import hash_secret, session_store
from ...tools import IN_PROCESS, Cookie, Jar, WorkingJar, registry
from ..base import compiled_sql
from ..base.db import write_transaction
from ..base.identity import session_ended


def has_view_tools() -> bool:
    return any(tool.kind == "view" for tool in registry.all())


def cookies_for_call(session: Session, tool_name: str) -> WorkingJar | None:
    tool = registry.get(tool_name)
    return WorkingJar(_read(session)) if tool and tool.kind == "view" else None


def save_cookies(session_id: UUID | None, working: WorkingJar | None) -> None:
    """Stores a call's changes. Call it in the transaction that announces the call's end."""
    if working and working.changes:
        with _changing(session_id) as jar:
            for cookie in working.changes:
                jar.add(cookie)


def exchange_cookies(
    session: Session, django_session_key: str, shown: Mapping[str, str], path: str, receipt: str
) -> tuple[list[Cookie], str]:
    """Takes a browser's cookies, and returns those that it must set, with their receipt.

    A token alone is not enough: only the browser that opened the session has its Django session too.
    """
    if session.api_key_id or not has_view_tools():
        return [], ""
    jar = _read(session)
    if _browser(session) not in ("", hash_secret(django_session_key)):
        # The page then opens a session that does match, unless its browser keeps no cookies at all.
        if jar.shown_at or (django_session_key and session_store().exists(django_session_key)):
            raise session_ended()
        return [], ""
    before = jar.model_copy()
    answer = jar.exchange(shown, path, receipt)
    if jar != before:  # most exchanges change nothing, and need no lock
        with write_transaction(), _changing(session.pk) as jar:
            answer = jar.exchange(shown, path, receipt)
    return answer


def forget_cookies(sessions: QuerySet[Session]) -> None:
    CookieJar.objects.filter(session__in=sessions).delete()


def forget_cookies_at_logout(*, request: Any, **kwargs: Any) -> None:
    """Receives `user_logged_out`, for guests and token users too, whose sessions go on."""
    if has_view_tools() and (key := request.session.session_key):
        forget_cookies(Session.objects.filter(session_key_hash=hash_secret(key)))


def _browser(session: Session) -> str:
    """Identifies the session's browser by its Django session, unless that has no lasting key."""
    in_cookie = settings.SESSION_ENGINE.endswith("signed_cookies")
    return "" if in_cookie or session.visit.get("authenticator") == IN_PROCESS else session.session_key_hash


def _key(session: Session) -> str:
    owner = _browser(session) or session.pk
    return hash_secret(f"{owner} {session.user_id} {session.visit.get('host')} {session.context_key}")


def _read(session: Session) -> Jar:
    row = compiled_sql.find(CookieJar, pk=_key(session))
    text = decrypt(row.encrypted, purpose="cookies") if row else ""
    return Jar.model_validate_json(text) if text else Jar()


@contextmanager
def _changing(session_id: UUID | None) -> Iterator[Jar]:
    """Locks a session's jar, and stores it afterwards. A session that has ended keeps nothing."""
    # Locking the session orders this with a sign-out, which then deletes the jar.
    live = Session.objects.filter(ended=False).select_for_update(no_key=True)
    if session_id is None or (session := live.filter(pk=session_id).first()) is None:
        yield Jar()
        return
    row = CookieJar(key=_key(session), session=session)
    # This makes the row if need be, and locks it on every database.
    CookieJar.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["key"], update_fields=["session"]
    )
    jar = _read(session)
    yield jar
    compiled_sql.update(CookieJar, row.key, {"encrypted": encrypt(jar.model_dump_json(), purpose="cookies")})
