"""Stores the cookies of view tools, encrypted.

Each page has a session of its own, and a turn outlives its page. So the sessions of one browser share a jar.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.sessions.backends.base import SessionBase
from django.db.models import QuerySet

from ...errors import NotFound
from ...models import CallState, CookieJar, Session, ToolCall
from ...models.encryption import decrypt, encrypt
from ...models.session import hash_secret, session_store
from ...tools import IN_PROCESS, Delivery, Jar, Owner, Result, WorkingJar, model_text, registry
from ..base import compiled_sql
from ..base.db import write_transaction
from ..base.identity import session_ended
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import abandon_call, announce_call, record_result
from ..state.transition import transition

_SAVES_REMEMBERED = 10


def has_view_tools() -> bool:
    return any(tool.kind == "view" for tool in registry.all())


def cookies_for_call(session: Session, tool_name: str, *, revoked: bool) -> WorkingJar | None:
    if not ((tool := registry.get(tool_name)) and tool.kind == "view"):
        return None
    return WorkingJar.after_signing_out() if revoked else WorkingJar(_read(session))


def save_cookies(call: ToolCall, working: WorkingJar, result: Result) -> None:
    """Stores a call's changes. Doing so again changes nothing."""
    owners = [_owner(call)] if counts_on_cookies(call, working, result) else []
    with write_transaction(), _changing(call.session_id) as jar:
        if (saved := (call.pk, call.attempts)) not in jar.saved:
            jar.saved = [*jar.saved[-_SAVES_REMEMBERED:], saved]
            for cookie in working.changes:
                jar.add(cookie.model_copy(update={"owners": owners if cookie.matters else []}))


def counts_on_cookies(call: ToolCall, working: WorkingJar, result: Result) -> bool:
    """Tells whether a call reports a change that may be kept only in a cookie."""
    return _reports_change(call, result) and any(each.matters for each in working.changes)


def _reports_change(call: ToolCall, result: Result) -> bool:
    return bool(result["success"]) and not call.read_only


def record_view_result(
    t: Transition, call: ToolCall, working: WorkingJar, django_session: SessionBase, result: Result
) -> None:
    """Records as much of a result as the browser's cookies bear out. Call `save_cookies` first."""
    notes, loss = [outcomes.COOKIES_UNSEEN] if working.is_in_doubt else [], ""
    if working.is_signed_out:
        # The session began empty. Keys with an underscore are Django's own, such as flash messages.
        has_values = any(not key.startswith("_") for key in dict(django_session.items()))
        if counts_on_cookies(call, working, result) or (has_values and _reports_change(call, result)):
            loss = outcomes.NOWHERE_TO_KEEP
    elif counts_on_cookies(call, working, result):
        with _changing(call.session_id) as jar:
            if _take_loss(jar, _owner(call)):
                loss = outcomes.COOKIE_CHANGED
            elif call.pk not in dict(jar.saved):  # signing out has deleted the jar meanwhile
                loss = outcomes.NOWHERE_TO_KEEP
            elif jar.shown_at and jar.has_unsent(_owner(call)):
                notes.append(outcomes.COOKIES_UNSENT)
    if loss:
        if call.state == CallState.RUNNING:
            abandon_call(t, call, loss)
            return
        result, notes = outcomes.unknown(loss), []  # for a late result
    if notes:
        response = result.get("data", model_text(result))
        result = result | {"data": {"note": " ".join(notes), "response": response}}
    record_result(t, call, result)


def ask_browser(conversation_id: UUID, call_id: UUID, paths: list[str]) -> list[str]:
    """Tells the conversation's pages to exchange cookies. Returns the places at which they are awaited."""
    with suppress(NotFound), transition(conversation_id) as t:
        if (call := t.call(call_id)) and call.is_open:
            announce_call(t, call, exchange_cookies=True)
            with _changing(call.session_id) as jar:
                return jar.ask(paths)
    return []


def still_awaited(session_id: UUID | None, places: list[str]) -> list[str]:
    session = compiled_sql.find(Session, pk=session_id)
    awaited = _read(session).awaited if session else []
    return [place for place in places if place in awaited]


def give_up_on_browser(session_id: UUID | None, places: list[str]) -> None:
    with write_transaction(), _changing(session_id) as jar:
        if set(places) & set(jar.awaited):
            jar.give_up()


def exchange_cookies(
    session: Session, django_session_key: str, exchange: Callable[[Jar], Delivery]
) -> Delivery:
    """Makes a browser's exchange with its jar, and returns what the browser must set.

    A token alone is not enough: only the browser that opened the session has its Django session too.
    """
    if session.api_key_id or not has_view_tools():
        return Delivery()
    jar = _read(session)
    if _browser(session) not in ("", hash_secret(django_session_key)):
        # The page then opens a session that does match, unless its browser keeps no cookies at all.
        if jar.shown_at or (django_session_key and session_store().exists(django_session_key)):
            raise session_ended()
        return Delivery()
    before = jar.model_copy()
    answer = exchange(jar)
    if jar != before:  # most exchanges change nothing, and need no lock
        with write_transaction(), _changing(session.pk) as jar:
            answer = exchange(jar)
    for owner in jar.lost:
        _report_loss(session, owner)
    return answer


def _report_loss(session: Session, owner: Owner) -> None:
    """Has the model take back a result that it was given before the browser refused the call's cookie."""
    try:
        with transition(owner.conversation_id) as t:
            if (call := t.call(owner.call_id)) and call.is_open:
                return  # `record_view_result` is still to come
            with _changing(session.pk) as jar:
                is_news = _take_loss(jar, owner)
            if call and is_news:
                t.store_notice(
                    outcomes.cookie_lost(call.name),
                    f"Arguments: {json.dumps(call.arguments, ensure_ascii=False)}",
                    queued=True,
                    session_id=call.session_id,
                )
    except NotFound:
        with write_transaction(), _changing(session.pk) as jar:
            _take_loss(jar, owner)


def _owner(call: ToolCall) -> Owner:
    return Owner(call.conversation_id, call.pk)


def _take_loss(jar: Jar, owner: Owner) -> bool:
    was_lost = owner in jar.lost
    jar.lost = [each for each in jar.lost if each != owner]
    return was_lost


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
